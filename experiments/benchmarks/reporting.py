"""The whole `experiments.report` command."""

from pathlib import Path
from tempfile import TemporaryDirectory

from experiments.benchmarks.commands import time_command
from experiments.benchmarks.made_up_runs import write_made_up_run

ABLATIONS = 10


def report(counts: list[int]) -> None:
    for studies in counts:
        with TemporaryDirectory() as scratch:
            for number in range(ABLATIONS):
                write_made_up_run(Path(scratch, f"run{number}"), studies, 1 + number / 5, number)
            seconds, _ = time_command("report", f"runs={scratch}")
        print(f"{studies} made-up studies × {ABLATIONS} ablations: {seconds:.1f} s", flush=True)
