"""Time the rotated ops on each device present: `python -m experiments.bench`."""

import argparse  # not Hydra, so that this runs on a GPU machine with few packages
import sys


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cpu", "cuda"], help="one device only")
    parser.add_argument(
        "--largest",
        type=int,
        default=sys.maxsize,
        help="skip larger scenes; on a CPU, Detectron2 takes minutes for 20,000 sparse boxes",
    )
    parser.add_argument(
        "--prepare",
        type=int,
        nargs="+",
        metavar="STUDIES",
        help="time experiments.prepare instead, on that many studies",
    )
    options = parser.parse_args()
    # Each suite imports its own libraries only.
    if options.prepare:
        from experiments.benchmarks import preparing

        preparing.report(options.prepare)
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
