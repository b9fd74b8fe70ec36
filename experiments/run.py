"""Train both stages and test one fold, or a sweep: `python -m experiments.run fold=3 data=DIR`."""

import sys

from experiments.cli import late_imports, plain_logging, short_errors
from experiments.sweeps.plan import plan_jobs


def main(arguments: list[str]) -> None:
    plan = plan_jobs(arguments)
    if plan.is_sweep:
        with late_imports():
            from experiments.sweeps.launch import run_sweep

        run_sweep(plan)
    elif plan.jobs:
        with late_imports():
            from experiments.sweeps.job import run_job

        run_job(plan.jobs[0])


if __name__ == "__main__":
    with short_errors(), plain_logging():
        main(sys.argv[1:])
