"""One set of boxes from those of several judges: mirror images, networks or folds."""

from collections.abc import Sequence

import cv2
import numpy as np

from datamodules.geometry.boxes import to_corners

_SAME_FRACTURE_IOU = 0.1


def merge_boxes(judges: Sequence[np.ndarray]) -> np.ndarray:
    """A box scores the mean over the judges of their best box there, or of 0 where one has none.

    Boxes are rows of cx, cy, w, h, angle, score.
    """
    if len(judges) == 1:
        return judges[0]
    boxes = np.vstack(judges)
    judge = np.repeat(np.arange(len(judges)), list(map(len, judges)))
    corners, areas = to_corners(boxes).astype(np.float32), boxes[:, 2] * boxes[:, 3]
    free, merged = list(np.argsort(-boxes[:, 5], kind="stable")), []
    while free:
        best = free[0]
        shared = np.array([cv2.intersectConvexConvex(corners[best], corners[at])[0] for at in free])
        same = shared > _SAME_FRACTURE_IOU * (areas[best] + areas[free] - shared)
        same[0] = True
        votes = np.zeros(len(judges))
        np.maximum.at(votes, judge[free][same], boxes[free, 5][same])
        merged.append([*boxes[best, :5], votes.mean()])
        free = list(np.array(free)[~same])
    return np.array(sorted(merged, key=lambda box: -box[5])).reshape(-1, 6)
