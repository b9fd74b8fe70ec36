"""The whole `experiments.predict` command on DICOM, and then the Python call on arrays."""

import statistics
import time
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

_DIFFERENT_STUDIES = 10


def report(counts: list[int], model: str | None) -> None:
    print(f"Synthetic DICOM pairs of {HEIGHT}×{HEIGHT * 4 // 5}, {cv2.getNumberOfCPUs()} cores")
    print(f"{'studies':>8}{'assessed':>10}{'seconds':>10}{'peak, MB':>10}")
    seconds = {}
    with TemporaryDirectory() as name:
        for count in sorted({1, *counts}):
            folder, out = write_studies(Path(name), count), Path(name, f"out{count}")
            settings = f"model={model or 'builtin'}", f"input={folder}", f"out={out}"
            seconds[count], megabytes = time_command("predict", *settings, "accelerator=cpu")
            assessed = pd.read_csv(out / "predictions.csv").p_fracture.count()
            print(f"{count:8}{assessed:10}{seconds[count]:10.1f}{megabytes:10.0f}", flush=True)
    if (most := max(seconds)) > 1:
        pair = (seconds[most] - seconds[1]) / (most - 1)
        print(f"One study, with start-up: {seconds[1]:.1f} s. Each further pair: {pair:.3f} s")
    print(f"A pair of arrays, from Python on one core: {_seconds_a_pair(model or 'builtin'):.3f} s")


def _seconds_a_pair(source: str) -> float:
    # Imported late: a command's peak memory counts what this process held when it started it.
    from experiments.prediction.output import one_thread_a_study
    from experiments.results.models import find_model

    model, seconds = find_model(source, "cpu"), []
    with one_thread_a_study():
        for number in range(_DIFFERENT_STUDIES):
            ap, la = _pixels(View.AP, number), _pixels(View.LA, number)
            start = time.perf_counter()
            model.predict(ap, la)
            seconds.append(time.perf_counter() - start)
    return statistics.median(seconds)


def write_studies(scratch: Path, count: int) -> Path:
    """Links to a few pairs, so that thousands of studies take no room. A sheet pairs them."""
    folder, rows = scratch / f"in{count}", []
    folder.mkdir()
    for number in range(count):
        for view in (View.AP, View.LA):
            drawn = scratch / f"{number % _DIFFERENT_STUDIES}{view}.dcm"
            if not drawn.exists():
                _draw(view, number, drawn)
            (folder / f"{number}{view}").hardlink_to(drawn)
            rows.append({"path": f"{number}{view}", "study": f"S{number}", "view": view})
    pd.DataFrame(rows).to_csv(folder / "images.csv", index=False)
    return folder


def _pixels(view: View, number: int) -> np.ndarray:
    phantom = draw_wrist(view, HEIGHT, False, True, np.random.default_rng(1000 + number))
    return phantom.grey * np.uint16(16)


def _draw(view: View, number: int, path: Path) -> None:
    data = as_dicom(_pixels(view, number), compress=True)
    data.StudyInstanceUID, data.SeriesInstanceUID = f"2.25.{number + 1}", uid.generate_uid()
    data.save_as(path, enforce_file_format=True)
