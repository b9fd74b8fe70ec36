"""The tables of validation results. They hold nothing of a test fold."""

from experiments.reporting.accuracy_tables import MAIN, Runs
from experiments.reporting.tables import Spread, Table
from experiments.results.tuning import Rankings, validation_metrics


def validation_table(runs: Runs) -> Table:
    rows = []
    for name, run in runs.items():
        if not run.external:
            folds = [validation_metrics(result) for result in run.results.values()]
            rows.append(
                {"system": name, "folds": len(folds)}
                | {"tested": len(run.tested.folds) if run.tested else 0}
                | {key: Spread.of([fold[key] for fold in folds]) for key in (*MAIN, "brier")}
            )
    note = (
        "The mean and the standard deviation over the folds. These studies set the calibration and "
        "the thresholds, so the metrics are optimistic: they are no result to publish."
    )
    return Table("validation", "Validation results", note, rows)


def tuning_table(rankings: Rankings) -> Table:
    rows = [
        {
            "fold": fold,
            "chosen": best.system,
            "validation_auc": best.validation["auc"],
            "validation_studies": best.validation["studies"],
            "settings": 1 + len(others),
            "runner-up": others[0].system if others else None,
            "its_auc": others[0].validation["auc"] if others else None,
        }
        for fold, (best, *others) in rankings.items()
    ]
    note = "Each fold takes the setting with its best validation AUC. The Brier score breaks a tie."
    return Table("tuning", "What the tuned system chose", note, rows)


def tuning_caveats(rankings: Rankings) -> list[str]:
    lines = []
    if untested := [
        f"{best.system} (fold {fold})"
        for fold, (best, *_) in rankings.items()
        if not best.result.tested
    ]:
        lines.append(
            f"Chosen, and not tested yet: {', '.join(untested)}. Run the sweep again without "
            "test=false, which trains nothing."
        )
    if any(
        len({frozenset(candidate.result.validation.studies.study) for candidate in ranking}) > 1
        for ranking in rankings.values()
    ):
        lines.append("The settings validate on different studies, so tuning chooses less well.")
    return lines
