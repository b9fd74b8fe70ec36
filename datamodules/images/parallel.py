"""Work on many images in threads. OpenCV, the decoders and the networks release the GIL."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

import cv2
import numpy as np
from tqdm import tqdm

_AHEAD = 3


def read_ahead[Item, Outcome](
    work: Callable[[Item], Outcome], items: Iterable[Item]
) -> Iterator[Outcome]:
    """Map in order, with only a few outcomes made before they are asked for."""
    waiting: deque[Future[Outcome]] = deque()
    with ThreadPoolExecutor(_AHEAD) as pool:
        for item in items:
            waiting.append(pool.submit(work, item))
            if len(waiting) > _AHEAD:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()


def map_in_threads[Item, Outcome](
    work: Callable[[Item], Outcome], items: Sequence[Item], label: str
) -> list[Outcome]:
    """Map in order on all cores (OpenCV releases the GIL), with a progress bar if it is slow."""
    # Once a block this large is freed, glibc reuses images' memory, and maps it anew no more.
    np.empty(30_000_000, np.uint8)
    with ThreadPoolExecutor(max(cv2.getNumberOfCPUs(), 1)) as pool:
        return list(tqdm(pool.map(work, items), label, len(items), delay=2, mininterval=2))
