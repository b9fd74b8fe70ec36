"""One phantom radiograph: outlines become attenuation, with texture, a fracture and noise."""

from typing import NamedTuple

import numpy as np

from datamodules.geometry.boxes import upright_box
from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.phantom import anatomy, lines
from datamodules.phantom.canvas import blur, bone_density, fill, soft_line

SCAPHOID_SHARE = 0.15  # of the image's height


class Phantom(NamedTuple):
    grey: np.ndarray  # uint8
    bone: np.ndarray  # (4,)
    fractures: np.ndarray  # (0, 5) or (1, 5): of the scaphoid alone
    wrist: Wrist


def draw_wrist(
    view: View,
    height: int,
    mirrored: bool,
    fracture_visible: bool,
    rng: np.random.Generator,
    hard: bool = False,
    broken_radius: bool = False,
) -> Phantom:
    """`hard` makes the fracture a hairline, and adds vascular channels and overlapping edges."""
    shape = (height, round(0.8 * height))
    unit = SCAPHOID_SHARE * height * rng.uniform(0.88, 1.12)
    centre = np.array(shape[::-1]) * rng.uniform(0.38, 0.62, 2)
    tilt = rng.uniform(-15, 15)
    pose = Affine.similarity(centre, unit, tilt) @ Affine.scaling(-1 if mirrored else 1, 1)

    def draw_carpal(carpal: anatomy.Carpal, scatter: float) -> tuple[np.ndarray, Affine]:
        position = np.array([carpal.x, carpal.y]) + rng.normal(0, scatter, 2)
        zoom, degrees = rng.uniform(0.94, 1.06), rng.normal(carpal.degrees, 5)
        frame = pose @ Affine.similarity(position, zoom, degrees)
        return frame.points(anatomy.carpal_outline(carpal, rng)), frame

    def cut(density: np.ndarray, line: lines.Line, frame: Affine) -> None:
        density *= 1 - line.depth * soft_line(frame.points(line.points), shape, unit * line.width)

    radius, *others = [pose.points(anatomy.long_bone_outline(b)) for b in anatomy.LONG_BONES[view]]
    # Neighbours that stray lay their edges across the scaphoid.
    others += [draw_carpal(c, 0.08 if hard else 0.02)[0] for c in anatomy.OTHER_CARPALS[view]]
    outline, scaphoid_frame = draw_carpal(anatomy.SCAPHOID[view], 0.02)
    scaphoid, bones = bone_density(outline, shape, unit), bone_density(radius, shape, unit)

    fractures = np.empty((0, 5))
    if fracture_visible:
        line, box = lines.scaphoid_fracture(hard, rng)
        cut(scaphoid, line, scaphoid_frame)
        fractures = scaphoid_frame.rotated_boxes(box)
    if hard:
        for _ in range(rng.integers(4)):
            cut(scaphoid, lines.vascular_channel(rng), scaphoid_frame)
    if broken_radius:
        cut(bones, lines.radius_fracture(anatomy.LONG_BONES[view][0], rng), pose)

    bones += scaphoid + sum(bone_density(other, shape, unit) for other in others)
    grey = _expose(bones, fill(pose.points(anatomy.skin_outline(view)), shape), unit, rng)
    x, y = pose.points(np.array(anatomy.RADIOCARPAL_JOINT[view]))
    looks_like = View.AP if view == View.SCAPHOID else view
    wrist = Wrist(x, y, 90 + tilt, anatomy.WRIST_SIZE * unit, looks_like, view_is_sure=True)
    return Phantom(grey, upright_box(outline), fractures, wrist)


def _expose(
    bones: np.ndarray, limb: np.ndarray, unit: float, rng: np.random.Generator
) -> np.ndarray:
    grain = rng.standard_normal(bones.shape, np.float32)
    trabeculae = blur(grain, unit / 70) - blur(grain, unit / 25)
    textured = bones * (1 + 0.11 * trabeculae / trabeculae.std())
    attenuation = 0.3 * blur(limb, unit / 7) + 0.55 * textured
    exposure = blur(1 - np.exp(-rng.uniform(0.8, 1.2) * attenuation), unit / 120)
    noise = rng.uniform(0.005, 0.012) * rng.standard_normal(bones.shape, np.float32)
    return (255 * (0.06 + exposure + noise)).clip(0, 255).astype(np.uint8)
