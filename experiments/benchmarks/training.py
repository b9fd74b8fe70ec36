"""Where stage 2's steps spend their time, and how many pairs the loader supplies on one core."""

import statistics
import time
from collections import Counter
from collections.abc import Callable
from itertools import pairwise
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

STUDIES, CPU_STEPS, GPU_STEPS = 20, 12, 60


def report(heights: list[int]) -> None:
    hardware = Hardware()
    print(f"Synthetic pairs; {hardware.device}, {torch.get_num_threads()} threads")
    recipes, steps, measure, last = ["fast", "best"], CPU_STEPS, _time_steps, "outside"
    if hardware.device == "cuda":
        recipes, steps, measure, last = [*recipes, "paper"], GPU_STEPS, _time_gpu_steps, "GPU waits"
    print(f"{'recipe':>10}{'height':>8}{'crop':>6}{'pairs/s':>9}{'step, s':>9}{last:>11}")
    for height in heights:
        with TemporaryDirectory() as name:
            cohort = load_cohort(write_phantom_cohort(Path(name, "cohort"), STUDIES, height), 0)
            for recipe in recipes:
                stage2 = recipe_settings(recipe, f"stage2.schedule.steps={steps}").stage2
                assert stage2
                _report_recipe(recipe, height, stage2, cohort, Path(name, recipe), measure)


def _report_recipe(
    recipe: str, height: int, stage2: Stage2Settings, cohort: Cohort, work: Path, measure: Callable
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
    step, share = measure(module, data, work)
    print(f"{recipe:>10}{height:8}{crop_format.size:6}{rate:9.0f}{step:9.3f}{share:11.0%}")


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

    def timed(call: Callable, begins_step: bool) -> Callable:
        def wrapper(*arguments: Any, **named: Any) -> Any:
            start = time.perf_counter()
            if begins_step:
                starts.append(start)
            outcome = call(*arguments, **named)
            inside[len(starts)] += round(1e6 * (time.perf_counter() - start))
            return outcome

        return wrapper

    vars(module.network).update(forward=timed(module.network.forward, True))
    vars(module).update(backward=timed(module.backward, False))
    fit(module, data, Hardware(), stage="stage2", folder=work, seed=0, tracker=Tracker())
    steps = range(3, len(starts))  # the first two warm up, and the last has no end
    total = starts[-1] - starts[steps.start - 1]
    return total / len(steps), 1 - sum(inside[step] for step in steps) / 1e6 / total


def _time_gpu_steps(
    module: FractureModule, data: CropDataModule, work: Path
) -> tuple[float, float]:
    """Seconds, and the share in which the GPU runs nothing. The profiler sees only later steps."""
    starts: list[float] = []
    profiler = torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA])
    warm, profiled = GPU_STEPS // 4, range(GPU_STEPS - 11, GPU_STEPS - 1)

    def begin_step(*_: Any) -> None:
        if len(starts) in (profiled.start, profiled.stop):
            torch.cuda.synchronize()
            switch = profiler.start if len(starts) == profiled.start else profiler.stop
            switch()
        starts.append(time.perf_counter())

    module.network.register_forward_pre_hook(begin_step)
    fit(module, data, Hardware(), stage="stage2", folder=work, seed=0, tracker=Tracker())
    step = statistics.median(
        later - start for start, later in pairwise(starts[warm : profiled.start])
    )
    busy = sum(event.self_device_time_total for event in profiler.key_averages()) / 1e6
    return step, max(1 - busy / len(profiled) / step, 0)
