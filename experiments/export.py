"""Make a bundle to hand on: `python -m experiments.export model=RUN out=BUNDLE`."""

from pathlib import Path

from omegaconf import DictConfig

from datamodules.errors import InputError
from datamodules.storage.outputs import check_output, output_folder
from experiments.cli import late_imports, run_command


def export(config: DictConfig) -> None:
    if config.model is None or config.out is None:
        raise InputError("Give model=, a run's folder, and out=, the bundle to write.")
    out = Path(config.out)
    check_output(out, "export", config.overwrite)
    with late_imports():
        from experiments.results.models import find_model
        from lightning_modules.bundle import save_bundle

    model = find_model(config.model, sensitivity=config.sensitivity, parts=config.parts)
    with output_folder(out, "export", config.overwrite) as scratch:
        save_bundle(model, scratch, portable=True)
    print(*model.describe(), f"Bundle: {out}", sep="\n")


if __name__ == "__main__":
    run_command(export)
