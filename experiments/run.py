"""Train both stages and test one fold: `python -m experiments.run fold=3 data=DIR`."""

import sys
from typing import Any

import hydra
from omegaconf import DictConfig, OmegaConf

from experiments.cli import quote_paths, short_errors, with_sweep_folder


@hydra.main(config_path="conf", config_name="run", version_base="1.3")
def main(config: DictConfig) -> None:
    # Imported late, so that --help and a misspelt setting answer without loading torch.
    from experiments.fold import run_fold
    from experiments.reporting.summary import summary_text
    from experiments.results import REPORT
    from experiments.settings import parse_settings

    plain: Any = OmegaConf.to_container(config, resolve=True)
    with short_errors():
        settings = parse_settings(plain)
        result = run_fold(settings, plain)
    print(summary_text(result.metrics, settings.localizer))
    print(f"Report: {settings.fold_folder / REPORT}", flush=True)


if __name__ == "__main__":
    with short_errors():
        sys.argv[1:] = with_sweep_folder(quote_paths(sys.argv[1:]))
    main()
