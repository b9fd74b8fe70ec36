"""Tables, statistics and plots of finished runs: `python -m experiments.report runs=RUN`."""

from dataclasses import fields
from pathlib import Path
from typing import Any

from omegaconf import DictConfig, OmegaConf

from datamodules.errors import InputError
from experiments.cli import late_imports, optional_path, run_command


def report(config: DictConfig) -> None:
    if (source := config.model or config.runs) is None:
        raise InputError("Give runs=, the out= of a run; or model= and external=.")
    if config.model is not None and config.external is None:
        raise InputError("model= needs external=, a cohort to test it on. For a run, give runs=.")
    if config.tuned and config.external is not None:
        raise InputError("tuned=true chooses within cross-validation. Leave it out with external=.")
    with late_imports():
        from callbacks.tracking import Tracking
        from experiments.reporting.settings import ReportSettings
        from experiments.reporting.study_report import report_runs
        from experiments.training.setting_checks import validated

    given: Any = OmegaConf.to_container(config, resolve=True)
    for key in ("readers", "subgroups"):
        if given[key] is not None:
            names = given[key] if isinstance(given[key], list) else [given[key]]
            given[key] = list(map(str, names))
    asked = {f.name: given[f.name] for f in fields(ReportSettings) if given[f.name] is not None}
    settings, tracking = validated(ReportSettings, asked), validated(Tracking, given["wandb"])
    out = optional_path(config.out)
    if config.external is None:
        report_runs(Path(source), out, settings, tracking)
        return
    with late_imports():
        from experiments.reporting.external import score_external

    out = score_external(source, Path(config.external), out, config.hit_iou, config.parts, settings)
    report_runs(out, None, settings, tracking)


if __name__ == "__main__":
    run_command(report)
