"""Time the rotated ops on each device present: `python -m experiments.bench`."""

import argparse  # not Hydra, so that this runs on a GPU machine with few packages
import sys

import torch

from experiments.benchmarks import rotated


def main() -> None:
    present = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=present, help="one device only")
    parser.add_argument(
        "--largest",
        type=int,
        default=max(rotated.SIZES),
        help="skip larger scenes; on a CPU, Detectron2 takes minutes for 20,000 sparse boxes",
    )
    options = parser.parse_args()
    devices = [options.device] if options.device else present
    agreed = [rotated.report(device, options.largest) for device in devices]
    if not all(agreed):
        sys.exit("Error: our answers and Detectron2's differ.")


if __name__ == "__main__":
    main()
