"""Tables, statistics and figures of finished runs: `python -m experiments.report runs=RUN`."""

from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments.cli import late_imports, optional_path, run_command


def report(config: DictConfig) -> None:
    if (source := optional_path(config.model or config.runs)) is None:
        raise InputError("Give runs=, the out= of a run; or model= and external=.")
    out = optional_path(config.out)
    if config.external is not None:
        with late_imports():
            from experiments.reporting.external import score_external

        data = Path(config.external)
        out = out or source.resolve().with_name(f"{source.resolve().name}-on-{data.resolve().name}")
        score_external(source, data, out, config.hit_iou, config.overwrite)
        return
    with late_imports():
        from callbacks.tracking import Tracking
        from experiments.reporting.study_report import report_runs
        from experiments.training.settings import validated

    wandb: Any = OmegaConf.to_container(config.wandb)
    tracking = validated(Tracking, wandb)
    report_runs(
        source, out, reference=config.reference, prevalence=config.prevalence, tracking=tracking
    )


if __name__ == "__main__":
    run_command(report)
