"""Tables of located bones: a row per box, with `path`, the four bone columns and `score`.

A picture has no row where no bone was found, and several where it shows both wrists.
"""

import numpy as np
import pandas as pd

from datamodules.geometry.boxes import UPRIGHT_COLUMNS, upright_to_rotated

_NORMAL_MEDIAN_DEVIATION = 0.6745


def bone_table(bones: dict[str, np.ndarray]) -> pd.DataFrame:
    """From each path's rows of x1, y1, x2, y2, score."""
    rows = [(path, *bone) for path, found in bones.items() for bone in found]
    numbers = [*UPRIGHT_COLUMNS, "score"]
    return pd.DataFrame(rows, columns=["path", *numbers]).astype(dict.fromkeys(numbers, float))


def labelled_bones(images: pd.DataFrame) -> pd.DataFrame:
    return images[["path", *UPRIGHT_COLUMNS]].dropna().assign(score=1.0)


def prefer_labelled(images: pd.DataFrame, located: pd.DataFrame) -> pd.DataFrame:
    """The labelled bone of each picture, else those that stage 1 located."""
    labelled = labelled_bones(images)
    return pd.concat([labelled, located[~located.path.isin(labelled.path)]], ignore_index=True)


def localizer_error(images: pd.DataFrame, located: pd.DataFrame) -> tuple[float, float]:
    """Standard deviations of the centre's shift, in bone sides, and of the log of the side.

    They come from medians, so that a few gross misses do not blur every training crop.
    """
    pairs = labelled_bones(images).merge(located.drop_duplicates("path"), on="path")
    if pairs.empty:
        return 0, 0
    true, found = (
        upright_to_rotated(pairs[[column + suffix for column in UPRIGHT_COLUMNS]].to_numpy())
        for suffix in ("_x", "_y")
    )
    sides = true[:, 2:4].max(axis=1)
    shift = np.median(np.abs(found[:, :2] - true[:, :2]) / sides[:, None])
    scale = np.median(np.abs(np.log(found[:, 2:4].max(axis=1) / sides)))
    return float(shift / _NORMAL_MEDIAN_DEVIATION), float(scale / _NORMAL_MEDIAN_DEVIATION)
