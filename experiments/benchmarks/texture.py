"""The source's three texture maps, beside their per-window reference."""

import timeit
from collections.abc import Callable, Iterable

import numpy as np
from threadpoolctl import threadpool_limits

from datamodules.images.image import View
from datamodules.phantom.drawing import draw_wrist
from experiments.benchmarks.texture_reference import REFERENCE_MAPS
from lightning_modules.texture.maps import MAPS
from lightning_modules.texture.sampling import Grid


def report(sides: list[int]) -> None:
    grey = draw_wrist(View.AP, 2000, False, True, np.random.default_rng(0)).grey
    for side in sides:
        pixels = grey[800 : 800 + side, 500 : 500 + side].astype(np.float32)
        ours = _milliseconds([MAPS[name].compute for name in REFERENCE_MAPS], pixels)
        theirs = _milliseconds(list(REFERENCE_MAPS.values()), pixels)
        print(f"{side} px: {ours:.1f} ms; reference {theirs:.0f} ms, {theirs / ours:.0f}× that")


def _milliseconds(maps: Iterable[Callable], pixels: np.ndarray) -> float:
    with threadpool_limits(1):
        times = timeit.repeat(lambda: [f(pixels, Grid(7, 7)) for f in maps], number=1, repeat=5)
    return 1000 * float(np.median(times))
