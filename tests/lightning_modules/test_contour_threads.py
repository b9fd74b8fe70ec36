import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lightning_modules.texture.contour import Snake


def test_outlines_do_not_depend_on_other_threads():
    snake, images = Snake(40, 0.7, 20, 1, False), np.random.default_rng(0).random((24, 40, 40))
    alone, interval = list(map(snake.outline, images)), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as pool:
            together = list(pool.map(snake.outline, images))
    finally:
        sys.setswitchinterval(interval)
    assert all(map(np.array_equal, alone, together))
