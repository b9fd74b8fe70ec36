"""Where stage 2's steps spend their time, and how many pairs the loader supplies on one core."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import torch
from datamodules.cohort.bones import labelled_bones

from callbacks.tracking import Tracker
from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.loaders.crops import PairedCropDataModule
from datamodules.phantom import write_phantom_cohort
from experiments.benchmarks.recipes import recipe_settings
from experiments.training.settings import Stage2Settings
from experiments.training.stage2 import choose_crop_format, detector_spec, paired_crops
from experiments.training.trainer import Hardware, fit
from lightning_modules.stage2.module import FractureDetector

STUDIES, STEPS = 20, 12


def report(heights: list[int]) -> None:
    hardware = Hardware()
    print(f"Synthetic pairs; {hardware.device}, {torch.get_num_threads()} threads")
    print(f"{'recipe':>8}{'height':>8}{'crop':>6}{'pairs/s':>9}{'step, s':>9}{'outside':>9}")
    for height in heights:
        with TemporaryDirectory() as name:
            cohort = load_cohort(write_phantom_cohort(Path(name, "cohort"), STUDIES, height), 0)
            for recipe in ("fast", "best"):
                stage2 = recipe_settings(recipe, f"stage2.schedule.steps={STEPS}").stage2
                assert stage2
                _report_recipe(recipe, height, stage2, cohort, Path(name, recipe))


def _report_recipe(
    recipe: str, height: int, stage2: Stage2Settings, cohort: Cohort, work: Path
) -> None:
    crop_format, bones = choose_crop_format(stage2.crop, cohort), labelled_bones(cohort.images)
    data = paired_crops(stage2, cohort, bones, crop_format, Hardware(), seed=0)
    rate = _pairs_per_second(data)
    detector = FractureDetector(detector_spec(stage2, crop_format.size, data.boxes(data.training)))
    step, outside = _time_steps(detector, data, work)
    print(f"{recipe:>8}{height:8}{crop_format.size:6}{rate:9.0f}{step:9.2f}{outside:9.0%}")


def _pairs_per_second(data: PairedCropDataModule) -> float:
    threads, workers = cv2.getNumThreads(), data.workers
    cv2.setNumThreads(1)
    data.workers, rates = 0, []
    for _ in range(3):
        start = time.perf_counter()
        pairs = sum(len(batch["crops"]) for batch in data.train_dataloader())
        rates.append(pairs / (time.perf_counter() - start))
    cv2.setNumThreads(threads)
    data.workers = workers
    return max(rates)


def _time_steps(
    detector: FractureDetector, data: PairedCropDataModule, work: Path
) -> tuple[float, float]:
    """Seconds, and the share outside forward and backward: loader, losses, optimiser, Lightning."""
    data.validation = []
    starts: list[float] = []
    inside: Counter[int] = Counter()

    def now() -> float:
        if detector.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed(call: Callable, begins_step: bool) -> Callable:
        def wrapper(*arguments: Any, **named: Any) -> Any:
            start = now()
            starts.extend([start] * begins_step)
            outcome = call(*arguments, **named)
            inside[len(starts)] += round(1e6 * (now() - start))
            return outcome

        return wrapper

    vars(detector).update(
        forward=timed(detector.forward, True), backward=timed(detector.backward, False)
    )
    fit(detector, data, Hardware(), stage="stage2", folder=work, seed=0, tracker=Tracker())
    steps = range(3, len(starts))  # the first two warm up, and the last has no end
    total = starts[-1] - starts[steps.start - 1]
    return total / len(steps), 1 - sum(inside[step] for step in steps) / 1e6 / total
