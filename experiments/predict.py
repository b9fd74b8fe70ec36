"""Apply a model: `python -m experiments.predict model=MODEL input=DIR out=DIR`."""

from pathlib import Path

from omegaconf import DictConfig

from datamodules.cohort.tables import parse_side
from datamodules.errors import InputError
from datamodules.importers.new_studies import Intake, pair_folder, single_study
from datamodules.storage.outputs import check_output, output_folder
from experiments.cli import late_imports, optional_path, run_command


def predict(config: DictConfig) -> None:
    one_study = config.ap is not None or config.la is not None
    if config.model is None or config.out is None or one_study == (config.input is not None):
        raise InputError("Give model=, out=, and either input=FOLDER or ap=FILE la=FILE.")
    out = Path(config.out)
    check_output(out, "predict", config.overwrite)
    with late_imports():
        from experiments.prediction.output import predict_into
        from experiments.results.folder import REPORT
        from experiments.results.models import find_model

    if config.accelerator not in ("auto", "cpu", "cuda"):
        raise InputError(f"accelerator={config.accelerator} must be auto, cpu or cuda.")
    model = find_model(config.model, config.accelerator, config.sensitivity, config.parts)
    model.require_localizer()
    intake = _one_study(config) if one_study else _folder(config)
    with output_folder(out, "predict", config.overwrite) as scratch:
        summary = predict_into(scratch, model, intake, config.dicom)
    lines = [*summary.alerts, *model.describe(), summary.counts, *summary.notes]
    print(*lines, f"Report: {out / REPORT}", sep="\n")


def _folder(config: DictConfig) -> Intake:
    folder, out = Path(config.input).resolve(), Path(config.out).resolve()
    if folder.is_relative_to(out):
        raise InputError(f"out={config.out} holds the input. Choose another out=.")
    if config.side is not None:
        raise InputError("side= is for one study. For a folder, give the sides in sheet=.")
    return pair_folder(folder, optional_path(config.sheet), out)


def _one_study(config: DictConfig) -> Intake:
    side = "" if config.side is None else parse_side(str(config.side))
    intake = single_study(optional_path(config.ap), optional_path(config.la), side)
    intake.studies[0].name = config.study or intake.studies[0].name
    return intake


if __name__ == "__main__":
    run_command(predict)
