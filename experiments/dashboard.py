"""The ablation dashboard: `python -m experiments.dashboard wandb.mode=online wandb.entity=NAME`."""

import os
from contextlib import suppress
from typing import Any

from omegaconf import DictConfig

from datamodules.errors import InputError
from datamodules.images.image import View
from experiments.cli import run_command

# By section: a panel's title, and its metric. Bars compare the groups; a pair is a line's x and y.
PANELS: dict[str, dict[str, str | tuple[str, str]]] = {
    "Studies": {
        "AUC": "test/study/auc",
        "Accuracy": "test/study/accuracy",
        "Sensitivity": "test/study/sensitivity",
        "Specificity": "test/study/specificity",
        "ROC": ("roc/false_positive_rate", "roc/sensitivity"),
        "Precision and recall": ("pr/recall", "pr/precision"),
    },
    "Validation": {
        "Validation AUC": "validation/auc",
        "Validation accuracy": "validation/accuracy",
    },
    "Boxes": {
        "Bones found": "test/stage1/both/recall",
        **{f"Fracture recall, {view}": f"test/boxes/{view}/recall" for view in View},
    },
    "Training": {
        "Stage 1 loss": ("stage1/step", "stage1/train/loss"),
        "Stage 2 loss": ("stage2/step", "stage2/train/loss"),
        "Stage 2 validation loss": ("stage2/step", "stage2/validation/loss"),
    },
}
_VIEW = "nw-ablations-v"  # W&B's own name of the view. It is fixed, so that a later call finds it
_MAX_GROUPS = 100  # W&B shows ten by default
_MEAN_AND_SPREAD: dict[str, Any] = {
    "groupby_aggfunc": "mean",
    "groupby_rangefunc": "stddev",
    "max_runs_to_show": _MAX_GROUPS,
}


def build_dashboard(entity: str, project: str) -> Any:
    os.environ["WANDB_ERROR_REPORTING"] = "false"
    import wandb_workspaces.reports.v2 as reports
    from wandb_workspaces import workspaces

    def panel(title: str, metric: str | tuple[str, str]) -> Any:
        if isinstance(metric, str):
            return reports.BarPlot(
                title=title, metrics=[metric], max_bars_to_show=_MAX_GROUPS, **_MEAN_AND_SPREAD
            )
        return reports.LinePlot(title=title, x=metric[0], y=[metric[1]], **_MEAN_AND_SPREAD)

    sections = [
        workspaces.Section(
            name=name, is_open=True, panels=[panel(*item) for item in panels.items()]
        )
        for name, panels in PANELS.items()
    ]
    folds_by_ablation = workspaces.RunsetSettings(
        filters="Metric('JobType') == 'fold'", groupby=[workspaces.Metric("Group")]
    )
    return workspaces.Workspace(
        name="Ablations",
        entity=entity,
        project=project,
        sections=sections,
        settings=workspaces.WorkspaceSettings(max_runs=_MAX_GROUPS),
        runset_settings=folds_by_ablation,
    )


def save_dashboard(workspace: Any) -> str:
    """Replace the view of an earlier call, if there is one, and return its address."""
    workspace._internal_name = _VIEW
    with suppress(ValueError):  # there is none yet
        workspace._internal_id = workspace.from_url(workspace.url)._internal_id
    return workspace.save().url


def dashboard(config: DictConfig) -> None:
    wandb = config.wandb
    workspace = build_dashboard(str(wandb.entity or ""), str(wandb.project))
    for name, panels in PANELS.items():
        print(f"{name}: {'; '.join(panels)}")
    if wandb.mode != "online":
        print("Nothing was sent. To save it, pass wandb.mode=online wandb.entity=NAME.")
        return
    if not wandb.entity:
        raise InputError("Give wandb.entity=, your W&B user or team.")
    try:
        print(f"Dashboard: {save_dashboard(workspace)}")
    except Exception as error:  # the client's errors share no base class
        raise InputError(f"W&B did not save it ({error}). Check `wandb login`.") from None


if __name__ == "__main__":
    run_command(dashboard)
