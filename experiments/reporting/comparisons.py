"""Paired tests between systems, and what they allow one to say."""

from itertools import combinations
from typing import Any

import numpy as np

from datamodules.errors import InputError
from experiments.reporting.tables import Table
from experiments.results.pooling import FALSE_BOXES, PooledRun
from lightning_modules.evaluation.curves import share
from lightning_modules.evaluation.metrics import Weighted, is_right
from lightning_modules.evaluation.statistics import Estimate, delong_test, holm, mcnemar_test

ALPHA = 0.05
_TESTS = {"AUC": "DeLong", "accuracy": "McNemar"}


def compare(runs: dict[str, PooledRun], reference: str | None) -> tuple[Table, list[str]]:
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
            continue
        row: dict[str, Any] = {"system": name, "against": against}
        for (figure, test), p in zip(
            _TESTS.items(), _p_values(runs[name], runs[against]), strict=True
        ):
            gain = runs[name].draws[figure.lower()] - runs[against].draws[figure.lower()]
            row |= {f"{figure} gain": Estimate.of(gain), f"{test} p": p, f"{test} p, Holm": None}
        rows.append(row)
    for test in _TESTS.values():
        for row, p in zip(rows, holm(np.array([row[f"{test} p"] for row in rows])), strict=True):
            row[f"{test} p, Holm"] = float(p)
    note = (
        f"On the same studies. Holm's method corrects each test for their number ({len(rows)}). "
        "Both tests take studies as independent, so a difference counts only where its corrected p "
        f"is below {ALPHA} and its interval over patients leaves out 0. “Within noise” does not "
        "show that two systems are equal."
    )
    rows = [{**row, "verdict": _verdict(row)} for row in rows]
    return Table("paired_tests", "Paired tests", note, rows), refused


def error_ratios(runs: dict[str, PooledRun], tests: Table) -> Table:
    """For the pairs that were tested."""
    errors = {name: _errors(run) for name, run in runs.items()}
    rows = [
        {"system": row["system"], "against": row["against"]}
        | {
            kind: Estimate.of(share(ours, errors[row["against"]][kind]))
            for kind, ours in errors[row["system"]].items()
        }
        for row in tests.rows
    ]
    note = (
        "A system's errors over the other's, on the same resamples: 0.5 is half as many. Boxes are "
        f"missed at {FALSE_BOXES} false boxes per picture. These intervals are not corrected."
    )
    return Table("error_ratios", "Errors, as ratios", note, rows)


def _errors(run: PooledRun) -> Weighted:
    return {
        "AUC shortfall": 1 - run.draws["auc"],
        "wrong decisions": 1 - run.draws["accuracy"],
        "brier": run.draws["brier"],
        "boxes missed": 1 - run.box_recall,
    }


def conclusion(tests: Table) -> list[str]:
    real = [row for row in tests.rows if row["verdict"] != "within noise"]
    lines = [f"{row['system']} against {row['against']}: {row['verdict']}." for row in real]
    if len(real) < len(tests.rows):
        which = "Every other" if real else "Every"
        lines.append(f"{which} difference in AUC and accuracy is within noise.")
    return lines


def _p_values(first: PooledRun, second: PooledRun) -> tuple[float, float]:
    (fractured, one), (_, other) = first.ranked, second.ranked
    return (
        float(delong_test(fractured, one, other)),
        mcnemar_test(is_right(first.studies), is_right(second.studies)),
    )


def _verdict(row: dict[str, Any]) -> str:
    found = [
        f"{'higher' if gain.value > 0 else 'lower'} {figure}"
        for figure, test in _TESTS.items()
        if row[f"{test} p, Holm"] < ALPHA and (gain := row[f"{figure} gain"]).low * gain.high > 0
    ]
    return ", ".join(found) or "within noise"
