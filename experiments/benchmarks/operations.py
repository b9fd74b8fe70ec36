"""Floating-point operations for one study, as torch counts convolutions and matrix products."""

from collections.abc import Callable

from torch.utils.flop_counter import FlopCounterMode

from experiments.benchmarks.recipes import BareNetworks


def report(heights: list[int]) -> None:
    print("GFLOP for a synthetic pair, with each recipe's largest images and crops")
    print("The finder and the built-in partner run on ONNX Runtime, and are not counted.")
    print(f"{'recipe':>10}{'height':>8}{'stage 1':>9}{'stage 2':>9}{'of paper':>10}")
    for height in heights:
        totals = {}
        for recipe in ("paper", "reference", "fast", "best"):
            networks = BareNetworks(recipe, height)
            first, second = _gigaflops(networks.stage1), _gigaflops(networks.stage2)
            totals[recipe] = first + second
            share = totals[recipe] / totals["paper"]
            print(f"{recipe:>10}{height:8}{first:9.1f}{second:9.1f}{share:10.1%}", flush=True)


def _gigaflops(work: Callable[[], None]) -> float:
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / 1e9
