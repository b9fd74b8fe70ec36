"""The whole `experiments.predict` command on DICOM, beside the bare networks of `recipe=paper`."""

import json
import subprocess
import sys
import timeit
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import cv2
import numpy as np
import pandas as pd
from pydicom import uid

from datamodules.images.image import View
from datamodules.phantom.drawing import draw_wrist
from experiments.benchmarks.commands import time_command
from experiments.benchmarks.preparing import HEIGHT, as_dicom

_LOCALIZER = f"localizer={'faster_rcnn' if find_spec('detectron2') else 'one_stage'}"
# Trained just enough to find the bone. Its sizes, which decide the time, are the recipe's own.
_BRIEF_TRAINING = [
    *(f"phantom.height={HEIGHT}", "phantom.studies=30", "wandb.mode=disabled", _LOCALIZER),
    *("stage1.schedule.steps=200", "stage1.confident_score=1", "stage2.schedule.steps=2"),
]
_DIFFERENT_STUDIES = 10


def report(counts: list[int], model: Path | None) -> None:
    with TemporaryDirectory() as name:
        scratch = Path(name)
        if model is None:
            time_command("run", *_BRIEF_TRAINING, f"out={(model := scratch / 'run')}")
        print(f"Synthetic DICOM pairs of {HEIGHT}×{HEIGHT * 4 // 5}, {cv2.getNumberOfCPUs()} cores")
        print(f"{'studies':>8}{'assessed':>10}{'seconds':>10}{'peak, MB':>10}")
        seconds = {}
        for count in sorted({1, *counts}):
            folder, out = _write_studies(scratch, count), scratch / f"out{count}"
            settings = f"model={model}", f"input={folder}", f"out={out}", "accelerator=cpu"
            seconds[count], megabytes = time_command("predict", *settings)
            assessed = pd.read_csv(out / "predictions.csv").p_fracture.count()
            print(f"{count:8}{assessed:10}{seconds[count]:10.1f}{megabytes:10.0f}", flush=True)
    pair = (seconds[max(seconds)] - seconds[1]) / max(max(seconds) - 1, 1)
    # In a process of its own, whose memory is not counted for the commands above.
    paper = json.loads(subprocess.check_output([sys.executable, "-m", __name__]))
    print(f"Start-up: {seconds[1] - pair:.1f} s. A pair, from files to all outputs: {pair:.2f} s")
    print(f"The networks of recipe=paper alone: {paper:.1f} s, {paper / pair:.0f} times as long")


def _write_studies(scratch: Path, count: int) -> Path:
    """Links to a few pairs, so that thousands of studies take no room. A sheet pairs them."""
    folder, rows = scratch / f"in{count}", []
    folder.mkdir()
    for number, view in ((number, view) for number in range(count) for view in View):
        drawn = scratch / f"{number % _DIFFERENT_STUDIES}{view}.dcm"
        if not drawn.exists():
            grey = draw_wrist(view, HEIGHT, False, True, np.random.default_rng(1000 + number)).grey
            data = as_dicom(grey * np.uint16(16), compress=True)
            data.StudyInstanceUID, data.SeriesInstanceUID = f"2.25.{number + 1}", uid.generate_uid()
            data.save_as(drawn, enforce_file_format=True)
        (folder / f"{number}{view}").hardlink_to(drawn)
        rows.append({"path": f"{number}{view}", "study": f"S{number}", "view": view})
    pd.DataFrame(rows).to_csv(folder / "images.csv", index=False)
    return folder


def _time_paper_networks() -> float:
    """Seconds for a pair, with no decoding. The weights are untrained."""
    from experiments.benchmarks.recipes import BareNetworks

    paper = BareNetworks("paper", HEIGHT)
    stages = paper.stage1, paper.stage2
    return sum(min(timeit.repeat(stage, number=1, repeat=2)) for stage in stages)


if __name__ == "__main__":
    print(_time_paper_networks())
