"""One job of a run or a sweep. As a module's main, it takes the settings as JSON on its input."""

import json
import sys
import traceback

from datamodules.errors import InputError
from experiments.cli import plain_logging
from experiments.reporting.summary import summary_text
from experiments.results.folder import REPORT, failure_note
from experiments.sweeps.plan import Config
from experiments.training.fold import run_fold
from experiments.training.settings import parse_settings


def run_job(config: Config) -> None:
    settings = parse_settings(config)
    result = run_fold(settings)
    print(summary_text(result.metrics, result.config))
    print(f"Report: {settings.fold_folder / REPORT}", flush=True)


@plain_logging()
def attempt_job(config: Config) -> bool:
    """As `run_job`, but a failure goes into the job's note, so that the sweep can go on."""
    note = failure_note(parse_settings(config).fold_folder)
    try:
        run_job(config)
    except InputError as error:
        print(f"Error: {error}", file=sys.stderr)
        note.write_text(str(error), encoding="utf-8")
    except Exception as error:
        traceback.print_exc()
        note.write_text(f"{type(error).__name__}: {error}", encoding="utf-8")
    else:
        note.unlink(missing_ok=True)
        return True
    return False


if __name__ == "__main__":
    sys.exit(0 if attempt_job(json.load(sys.stdin)) else 1)
