"""Where stage 2's steps spend their time, and how many pairs the loader supplies on one core."""

import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import cv2
import torch

from callbacks.tracking import Tracker
from datamodules.cohort.cohort import Cohort, load_cohort
from datamodules.loaders.crops import CropDataModule, CropSamples
from datamodules.phantom import write_phantom_cohort
from experiments.benchmarks.recipes import PAIR, recipe_settings
from experiments.training import plan
from experiments.training.settings import Stage2Settings
from experiments.training.stage2 import shelve_studies, untrained_module
from experiments.training.trainer import Hardware, fit
from lightning_modules.stage1.localizers import AnnotatedLocalizer
from lightning_modules.stage2.module import FractureModule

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
    bones, hardware = AnnotatedLocalizer(), Hardware()
    crop_format = plan.fit_crop_format(stage2, plan.bone_sizes(stage2, cohort, bones)[:, 0])
    work.mkdir()
    studies = list(shelve_studies(stage2, cohort, bones, crop_format, work / "samples").values())
    schedule = stage2.schedule.fitted(len(studies))
    data = CropDataModule(
        CropSamples(studies, stage2.augmentation, plan.fit_jitter(stage2, cohort, bones)),
        validation=[],
        balanced=stage2.balanced,
        steps=schedule.steps,
        batch_size=schedule.batch_size,
        seed=0,
        workers=hardware.loader_workers,
    )
    rate = _pairs_per_second(data)
    fitted = plan.fit_plan(stage2, crop_format, set(PAIR), plan.fracture_boxes(studies))
    module = untrained_module(stage2, plan.network_spec(stage2, fitted), schedule)
    step, outside = _time_steps(module, data, work)
    print(f"{recipe:>8}{height:8}{crop_format.size:6}{rate:9.0f}{step:9.2f}{outside:9.0%}")


def _pairs_per_second(data: CropDataModule) -> float:
    threads, workers = cv2.getNumThreads(), data.workers
    cv2.setNumThreads(1)
    data.workers, rates = 0, []
    for _ in range(3):
        start = time.perf_counter()
        pairs = sum(len(batch["fractured"]) for batch in data.train_dataloader())
        rates.append(pairs / (time.perf_counter() - start))
    cv2.setNumThreads(threads)
    data.workers = workers
    return max(rates)


def _time_steps(module: FractureModule, data: CropDataModule, work: Path) -> tuple[float, float]:
    """Seconds, and the share outside forward and backward: loader, losses, optimiser, Lightning."""
    starts: list[float] = []
    inside: Counter[int] = Counter()

    def now() -> float:
        if module.device.type == "cuda":
            torch.cuda.synchronize()
        return time.perf_counter()

    def timed(call: Callable, begins_step: bool) -> Callable:
        def wrapper(*arguments: Any, **named: Any) -> Any:
            start = now()
            if begins_step:
                starts.append(start)
            outcome = call(*arguments, **named)
            inside[len(starts)] += round(1e6 * (now() - start))
            return outcome

        return wrapper

    vars(module.network).update(forward=timed(module.network.forward, True))
    vars(module).update(backward=timed(module.backward, False))
    fit(module, data, Hardware(), stage="stage2", folder=work, seed=0, tracker=Tracker())
    steps = range(3, len(starts))  # the first two warm up, and the last has no end
    total = starts[-1] - starts[steps.start - 1]
    return total / len(steps), 1 - sum(inside[step] for step in steps) / 1e6 / total
