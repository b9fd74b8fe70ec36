"""A cohort's decoded pictures, kept in memory as far as they fit."""

import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import TypeVar

import cv2
import numpy as np
from tqdm import tqdm

from datamodules.images.radiograph import decode_radiograph

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
_AHEAD = 3


class PictureStore:
    """Decodes a picture on first use. Past `max_bytes`, further ones are decoded at each use."""

    def __init__(self, root: Path, max_bytes: float = 1e9) -> None:
        self.root = root
        self._free_bytes = max_bytes
        self._kept: dict[str, np.ndarray] = {}
        self._lock = threading.Lock()

    def __getitem__(self, path: str) -> np.ndarray:
        if path in self._kept:
            return self._kept[path]
        pixels = decode_radiograph(self.root / path)
        with self._lock:
            if pixels.nbytes <= self._free_bytes:
                self._free_bytes -= pixels.nbytes
                self._kept[path] = pixels
        return pixels


def read_ahead(work: Callable[[Item], Outcome], items: Sequence[Item]) -> Iterator[Outcome]:
    """Map in order, with only a few outcomes made before they are asked for."""
    waiting: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def map_in_threads(
    work: Callable[[Item], Outcome], items: Sequence[Item], label: str
) -> list[Outcome]:
    """Map in order on all cores (OpenCV releases the GIL), with a progress bar if it is slow."""
    # Once a block this large is freed, glibc reuses pictures' memory, and maps it anew no more.
    np.empty(30_000_000, np.uint8)
    with ThreadPoolExecutor(max(cv2.getNumberOfCPUs(), 1)) as pool:
        return list(tqdm(pool.map(work, items), label, len(items), delay=2, mininterval=2))
