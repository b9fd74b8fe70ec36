"""Paired tests between systems, and what they allow one to say."""

from itertools import combinations

import numpy as np

from datamodules.errors import InputError
from experiments.reporting.accuracy_tables import Runs
from experiments.reporting.tables import Row, Table
from experiments.results.pooling import FALSE_BOXES, PooledRun
from lightning_modules.evaluation.curves import share
from lightning_modules.evaluation.intervals import paired_gain
from lightning_modules.evaluation.metrics import is_right, ranked, study_means
from lightning_modules.evaluation.statistics import (
    delong_test,
    holm,
    mcnemar_test,
    percentile_estimate,
)

ALPHA = 0.05
NOISE = "within noise"
_TESTS = {"AUC": "DeLong", "accuracy": "McNemar"}
_SHOWN = (
    *("system", "against", "AUC gain", "DeLong p, Holm"),
    *("accuracy gain", "McNemar p, Holm", "verdict"),
)


def compare(runs: Runs, reference: str | None) -> tuple[Table, list[str]]:
    """Every pair, or each system against the reference. Also gives the pairs that are refused."""
    if reference is not None and reference not in runs:
        raise InputError(f"reference={reference} is none of {', '.join(runs)}.")
    pairs = [(later, earlier) for earlier, later in combinations(runs, 2)]
    if reference is not None:
        pairs = [(name, reference) for name in runs if name != reference]
    rows, refused = [], []
    for name, against in pairs:
        if obstacle := runs[name].obstacle_to_pairing(runs[against]):
            refused.append(f"No paired test of {name} against {against}: {obstacle}.")
        else:
            rows.append({"system": name, "against": against} | _pair(runs[name], runs[against]))
    for test in _TESTS.values():
        add_holm(rows, f"{test} p", f"{test} p, Holm")
    note = (
        f"On the same studies. Holm's method corrects each test for their number ({len(rows)}). "
        "Both tests take studies as independent, so a difference counts only where its corrected p "
        f"is below {ALPHA} and its interval over patients leaves out 0. “Within noise” does not "
        "show that two systems are equal."
    )
    rows = [{**row, "verdict": _verdict(row)} for row in rows]
    return Table("paired_tests", "Paired tests", note, rows, _SHOWN), refused


def add_holm(rows: list[Row], raw: str, corrected: str) -> None:
    for row, p in zip(rows, holm(np.array([row[raw] for row in rows], float)), strict=True):
        row[corrected] = float(p)


def error_ratios(runs: Runs, tests: Table) -> Table:
    """For the pairs that were tested."""
    errors = {name: _errors(run) for name, run in runs.items() if tests.rows}
    rows = [
        {"system": row["system"], "against": row["against"]}
        | {
            kind: percentile_estimate(share(ours, errors[row["against"]][kind]))
            for kind, ours in errors[row["system"]].items()
        }
        for row in tests.rows
    ]
    note = (
        "A system's errors over the other's, on the same resamples: 0.5 is half as many. Boxes are "
        f"missed at {FALSE_BOXES} false boxes per image. These intervals are not corrected."
    )
    return Table("error_ratios", "Errors, as ratios", note, rows)


def conclusion(tests: Table, system: str) -> list[str]:
    """What the tests say of one system."""
    others: dict[str, list[str]] = {}
    for row in tests.rows:
        if row["system"] == system:
            others.setdefault(row["verdict"], []).append(row["against"])
        elif row["against"] == system:
            others.setdefault(_verdict(row, sign=-1), []).append(row["system"])
    return [
        f"{system} against {_listed(names)}: {verdict}."
        for verdict, names in sorted(others.items())
    ]


def _listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 4 else f"{len(names)} other systems"


def _pair(first: PooledRun, second: PooledRun) -> Row:
    (fractured, one), (_, other) = ranked(first.studies), ranked(second.studies)
    right = is_right(first.studies), is_right(second.studies)
    return {
        "AUC gain": percentile_estimate(first.auc_draws - second.auc_draws),
        "DeLong p": float(delong_test(fractured, one, other)),
        "accuracy gain": paired_gain(*right, first.studies.patient.to_numpy()),
        "McNemar p": mcnemar_test(*right),
    }


def _errors(run: PooledRun) -> dict[str, np.ndarray]:
    means, weights = study_means(run.studies), run.weights(run.studies)
    boxes = run.weights(run.true_boxes)
    return {
        "AUC shortfall": 1 - run.auc_draws,
        "wrong decisions": 1 - means["accuracy"].weighted(weights),
        "brier": means["brier"].weighted(weights),
        "boxes missed": share(boxes @ ~run.true_boxes.found.to_numpy(bool), boxes.sum(axis=-1)),
    }


def _verdict(row: Row, sign: int = 1) -> str:
    found = [
        f"{'higher' if sign * gain.value > 0 else 'lower'} {metric}"
        for metric, test in _TESTS.items()
        if row[f"{test} p, Holm"] < ALPHA and (gain := row[f"{metric} gain"]).low * gain.high > 0
    ]
    return ", ".join(found) or NOISE
