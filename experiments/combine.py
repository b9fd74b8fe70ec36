"""Combine finished runs by a rule: `python -m experiments.combine runs=RUN1,RUN2 out=DIR`."""

from pathlib import Path

from omegaconf import DictConfig

from datamodules.errors import InputError
from datamodules.storage.outputs import output_folder
from experiments.cli import late_imports, run_command


def combine(config: DictConfig) -> None:
    folders = [
        Path(name.strip()).expanduser() for name in (config.runs or "").strip("[]").split(",")
    ]
    if len(set(folders)) < 2 or config.out is None:
        raise InputError("Give runs=, two or more runs with commas between them, and out=.")
    with late_imports():
        from experiments.results.combining import combine_runs

    with output_folder(Path(config.out), "combine", config.overwrite) as scratch:
        combine_runs(folders, str(config.rule).replace("_", " "), scratch)
    print(f"Wrote {config.out}. experiments.report compares it with the runs beside it.")


if __name__ == "__main__":
    run_command(combine)
