"""Readers' calls against the truth, against each other and against each system.

A comparison leaves out the studies where one of its own readers made no call.
"""

from itertools import combinations

import numpy as np
import pandas as pd

from experiments.reporting.accuracy_tables import COUNTS, Runs, study_row
from experiments.reporting.comparisons import add_holm
from experiments.reporting.settings import Columns
from experiments.reporting.tables import Row, Table
from experiments.results.pooling import PooledRun
from lightning_modules.evaluation.estimates import sensitivity_at
from lightning_modules.evaluation.intervals import Estimate, mean_estimate, paired_gain
from lightning_modules.evaluation.metrics import is_right, ranked
from lightning_modules.evaluation.readers import Reader, kappa
from lightning_modules.evaluation.statistics import delong_test, mcnemar_test, percentile_estimate

_PAIR = ("system", "reader")
_TESTS = ("sensitivity_p", "specificity_p", "auc_p")
_OWN = ("reader", "calls_fractured", "blank", *COUNTS, "sensitivity", "specificity", "auc")
_PAIRED = (
    *(*_PAIR, "sensitivity_gain", "sensitivity_p_holm", "specificity_gain", "specificity_p_holm"),
    *("auc_p_holm", "model_sensitivity_at_reader_specificity", "kappa"),
)
_OCCULT = (
    *(*_PAIR, "fractured", "missed_by_reader", "of_those_found_by_model", "share_found"),
    *("found_by_reader_only", "model_fp_cleared_by_reader"),
)


def reader_tables(runs: Runs, columns: dict[str, Columns]) -> list[Table]:
    rows = [
        {"system": name, "reader": reader.name} | _against_reader(run, reader)
        for name, run in runs.items()
        for reader in columns[run.cohort_hash].readers
    ]
    for test in _TESTS:
        add_holm(rows, test, f"{test}_holm")
    own = "A blank call leaves that study out for that reader alone. A binary reader has no AUC."
    paired = (
        "On the studies that the reader called. A gain is the model's value less the reader's. The "
        "tests are McNemar's, and DeLong's for graded calls, each with Holm's correction over "
        "the rows. The sensitivity at the reader's specificity is read off the ROC curve."
    )
    occult = (
        "The model decides at its stored threshold. The last column is the price: healthy studies "
        "that the reader cleared and the model did not."
    )
    agreement = "Cohen's kappa, and for two graded readers the quadratically weighted one."
    pairs = [
        {"reader": first.name, "other_reader": second.name} | _agreement(run, first, second)
        for run in {tuple(run.studies.study): run for run in runs.values()}.values()
        for first, second in combinations(columns[run.cohort_hash].readers, 2)
    ]
    return [
        Table("readers", "Each reader", own, rows, _OWN),
        Table("reader_tests", "Model against reader", paired, _only(rows, _PAIRED)),
        Table("occult", "Fractures that a reader missed", occult, _only(rows, _OCCULT)),
        Table("reader_agreement", "Agreement between readers", agreement, pairs),
    ]


def found_by_model_alone(run: PooledRun, reader: Reader) -> list[str]:
    theirs = reader.answers(run.studies)
    found = is_right(run.studies.loc[theirs.index]) & ~is_right(theirs)
    return list(theirs.study[found & (theirs.fractured == 1)])


def _against_reader(run: PooledRun, reader: Reader) -> Row:
    theirs = reader.answers(run.studies)
    ours, own = run.studies.loc[theirs.index], study_row(theirs)
    (fractured, scores), patients = ranked(ours), ours.patient.to_numpy()
    model, person, weights = is_right(ours), is_right(theirs), run.weights(ours)
    row = {
        "calls_fractured": f"from {reader.cut:g} on" if reader.graded else "yes",
        "blank": len(run.studies) - len(theirs),
        **{key: own[key] for key in (*COUNTS, "sensitivity", "specificity")},
        "auc": own["auc"] if reader.graded else Estimate(),
    }
    for metric, group in (("sensitivity", fractured), ("specificity", ~fractured)):
        row[f"model_{metric}"] = mean_estimate(model[group].astype(float), patients[group])
        row[f"{metric}_gain"] = paired_gain(model[group], person[group], patients[group])
        row[f"{metric}_p"] = mcnemar_test(model[group], person[group]) if group.any() else np.nan
    grades, missed = theirs.p_fracture.to_numpy(), fractured & ~person
    return row | {
        "auc_p": float(delong_test(fractured, scores, grades)) if reader.graded else np.nan,
        "model_sensitivity_at_reader_specificity": sensitivity_at(
            ours, weights, own["specificity"].value
        ),
        "kappa": percentile_estimate(kappa(model == fractured, person == fractured, weights)),
        "missed_by_reader": int(missed.sum()),
        "of_those_found_by_model": int(model[missed].sum()),
        "share_found": mean_estimate(model[missed].astype(float), patients[missed]),
        "found_by_reader_only": int(np.sum(fractured & person & ~model)),
        "model_fp_cleared_by_reader": int(np.sum(~fractured & person & ~model)),
    }


def _agreement(run: PooledRun, first: Reader, second: Reader) -> Row:
    both = second.answers(first.answers(run.studies))
    one, weights = first.answers(both), run.weights(both)

    def agreement(column: str) -> Estimate:
        return percentile_estimate(kappa(one[column].to_numpy(), both[column].to_numpy(), weights))

    same: pd.Series = one.decision == both.decision
    return {
        "studies": len(both),
        "blank": len(run.studies) - len(both),
        "same_call": mean_estimate(same.to_numpy(float), both.patient.to_numpy()),
        "kappa": agreement("decision"),
        "weighted_kappa": agreement("p_fracture") if first.graded and second.graded else Estimate(),
    }


def _only(rows: list[Row], columns: tuple[str, ...]) -> list[Row]:
    return [{column: row[column] for column in columns} for row in rows]
