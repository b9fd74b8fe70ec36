"""A wrist under a change of frame."""

from dataclasses import replace

import numpy as np

from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist


def moved(wrist: Wrist, mapping: Affine) -> Wrist:
    """The same wrist in the frame that `mapping` leads to, which may be a mirror image."""
    angle = np.radians(wrist.direction)
    ahead = wrist.centre + np.array([np.cos(angle), -np.sin(angle)])
    centre, tip = mapping.points(np.array([wrist.centre, ahead]))
    right, down = tip - centre
    return replace(
        wrist,
        x=float(centre[0]),
        y=float(centre[1]),
        direction=float(np.degrees(np.arctan2(-down, right)) % 360),
        size=wrist.size * mapping.zoom,
    )
