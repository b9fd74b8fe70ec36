"""Time the rotated ops on each device, or the suites named: `python -m experiments.bench`."""

import argparse  # not Hydra, so that this runs on a GPU machine with few packages
import sys
from importlib import import_module
from pathlib import Path

SUITES = {
    "prepare": ("preparing", "STUDIES", "experiments.prepare"),
    "predict": ("predicting", "STUDIES", "experiments.predict, its start-up and its memory"),
    "report": ("reporting", "STUDIES", "experiments.report on ten ablations"),
    "training": ("training", "HEIGHT", "stage 2's steps and its loader, on such images"),
    "operations": ("operations", "HEIGHT", "nothing, but count each recipe's operations"),
    "texture": ("texture", "PIXELS", "the texture maps of a square region"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="one device only")
    parser.add_argument(
        "--largest",
        type=int,
        default=sys.maxsize,
        help="skip larger scenes; on a CPU, Detectron2 takes minutes for 20,000 sparse boxes",
    )
    for option, (_, unit, what) in SUITES.items():
        parser.add_argument(f"--{option}", type=int, nargs="+", metavar=unit, help=f"time {what}")
    parser.add_argument(
        "--robustness", action="store_true", help="score --model on altered images of --data"
    )
    parser.add_argument("--model", help="a bundle, a run or builtin (the default of --predict)")
    parser.add_argument("--data", type=Path, help="a cohort, for --robustness")
    parser.add_argument("--out", type=Path, help="a CSV file for each answer of --robustness")
    options = parser.parse_args()
    if options.robustness:
        if options.model is None or options.data is None:
            parser.error("--robustness needs --model and --data")
        from experiments.benchmarks import robustness
        from experiments.cli import short_errors

        with short_errors():
            robustness.report(options.model, options.data, options.out)
        return
    # Each suite imports its own libraries only.
    chosen = {option: sizes for option in SUITES if (sizes := getattr(options, option))}
    for option, sizes in chosen.items():
        suite = import_module(f"experiments.benchmarks.{SUITES[option][0]}")
        if option == "predict":
            suite.report(sizes, options.model)
        else:
            suite.report(sizes)
    if chosen:
        return
    from experiments.benchmarks import rotated

    devices = [options.device] if options.device else rotated.devices()
    if not set(devices) <= set(rotated.devices()):
        sys.exit("Error: torch sees no GPU.")
    agreed = [rotated.report(device, options.largest) for device in devices]
    if not all(agreed):
        sys.exit("Error: our answers and Detectron2's differ.")


if __name__ == "__main__":
    main()
