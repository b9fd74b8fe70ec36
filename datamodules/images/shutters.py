"""Display shutters: the part of a DICOM image that a viewer hides, such as a collimator's rim."""

import cv2
import numpy as np
from pydicom import Dataset

from datamodules.images import tags

_EDGES = ("LeftVertical", "RightVertical", "UpperHorizontal", "LowerHorizontal")
_WHITE = 0xFFFF


def with_shutters(shown: np.ndarray, header: Dataset, step: int) -> np.ndarray:
    """`shown` holds every `step`-th row and column. A shutter that would hide all is ignored."""
    shapes = [shape for shape in tags.words(header, "ShutterShape") if shape in _OPENINGS]
    if not shapes:
        return shown
    rows = 1 + step * np.arange(shown.shape[0])[:, None]
    columns = 1 + step * np.arange(shown.shape[1])
    visible = np.ones(shown.shape, bool)
    for shape in shapes:
        opening = _OPENINGS[shape](header, rows, columns)
        if (visible & opening).sum() > 1:
            visible &= opening
    grey = min(max(tags.number(header, "ShutterPresentationValue") or 0, 0), _WHITE) / _WHITE
    return np.where(visible, shown, shown.min() + grey * np.ptp(shown))


# Each takes rows and columns counted from 1, and opens nothing where a tag is missing.


def _rectangle(header: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    left, right, top, bottom = (
        np.float64(tags.number(header, f"Shutter{edge}Edge")) for edge in _EDGES
    )
    return (left <= columns) & (columns <= right) & (top <= rows) & (rows <= bottom)


def _circle(header: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    centre = tags.numbers(header, "CenterOfCircularShutter")
    radius = tags.number(header, "RadiusOfCircularShutter")
    if len(centre) != 2 or radius is None:
        return np.array(False)
    width, height = tags.pixel_spacing(header) or (1, 1)  # the radius is counted along a row
    return np.hypot((rows - centre[0]) * height / width, columns - centre[1]) <= radius


def _polygon(header: Dataset, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    vertices = np.array(tags.numbers(header, "VerticesOfThePolygonalShutter"))
    if len(vertices) < 6 or len(vertices) % 2 or np.isnan(vertices).any():
        return np.array(False)
    inside = np.zeros((rows.max() + 1, columns.max() + 1), np.uint8)
    cv2.fillPoly(inside, [vertices.reshape(-1, 2)[:, ::-1].astype(np.int32)], (1,))
    return inside[rows, columns].astype(bool)


_OPENINGS = {"RECTANGULAR": _rectangle, "CIRCULAR": _circle, "POLYGONAL": _polygon}
