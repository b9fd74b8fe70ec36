"""Pool the finished folds of a run: `python -m experiments.report runs=RUN`."""

import sys
from pathlib import Path

import hydra
from omegaconf import DictConfig

from experiments.cli import quote_paths, short_errors


@hydra.main(config_path="conf", config_name="report", version_base="1.3")
def main(config: DictConfig) -> None:
    from experiments.reporting.pooling import report_runs

    with short_errors():
        report_runs(Path(config.runs))


if __name__ == "__main__":
    with short_errors():
        sys.argv[1:] = quote_paths(sys.argv[1:])
    main()
