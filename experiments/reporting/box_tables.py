"""The tables of where each system puts the bone and the fracture."""

from experiments.reporting.accuracy_tables import FOLD_MEANS, Runs, fold_means
from experiments.reporting.tables import Table, merge_equal
from experiments.results.pooling import FALSE_BOXES
from lightning_modules.evaluation.estimates import mean_estimates
from lightning_modules.evaluation.intervals import mean_estimate
from lightning_modules.evaluation.matching import match_bones, match_every_box, match_fractures
from lightning_modules.evaluation.metrics import ALL_VIEWS, bone_means, box_means, by_view
from lightning_modules.evaluation.tables import BoxKind


def bone_tables(runs: Runs) -> tuple[Table, Table]:
    """Pooled, and as fold means."""
    pooled, by_fold = [], []
    for name, run in runs.items():
        for view, rows in by_view(run.with_patients(match_bones(run.decided, run.truth))).items():
            if view in run.views:
                head = {"system": name, "view": view, "images": len(rows)}
                pooled.append(head | mean_estimates(bone_means(rows), rows))
                if not run.external:
                    by_fold.append(head | fold_means(run, ("recall", "iou"), "stage1", view))
    note = "A bone is found from IoU 0.5 on. One that is not found counts with IoU 0."
    return (
        Table("stage1", "Stage 1: the bone", note, merge_equal(pooled)),
        Table("stage1_by_fold", "Stage 1, as fold means", FOLD_MEANS, merge_equal(by_fold)),
    )


def fracture_tables(runs: Runs) -> tuple[Table, Table, Table]:
    """At any threshold; at the stored one, pooled; and as fold means."""
    ranked, pooled, by_fold = [], [], []
    for name, run in runs.items():
        if not (run.every_box.boxes.kind == BoxKind.FRACTURE).any():
            continue
        true = run.true_boxes
        recall = mean_estimate(true.found.to_numpy(float), true.patient.to_numpy())
        at_half = match_every_box(run.every_box, run.truth, 0.5, run.views)
        ranked.append(
            {
                "system": name,
                "AP50": at_half.average_precision(),
                f"recall at {FALSE_BOXES} false boxes per image": recall,
                "true boxes": len(true),
            }
        )
        matches = run.with_patients(match_fractures(run.decided, run.truth))
        for view, rows in by_view(matches).items():
            if view != ALL_VIEWS and view in run.views:
                head = {"system": name, "view": view, "images": len(rows)}
                means = box_means(rows, run.first.config["hit_iou"])
                pooled.append(head | mean_estimates(means, rows))
                if not run.external:
                    by_fold.append(head | fold_means(run, tuple(means), "boxes", view))
    every_box = "Every box counts, also below the threshold, in the views that the system reads."
    top_box = (
        "Each image is judged by its top passing box. A misplaced box is a miss and a false alarm. "
        "IoU is the mean over hits."
    )
    return (
        Table("boxes_ranked", "Fracture boxes, at any threshold", every_box, ranked),
        Table("boxes", "Fracture boxes, by view", top_box, pooled),
        Table("boxes_by_fold", "Fracture boxes, as fold means", FOLD_MEANS, by_fold),
    )
