"""The finder's training samples: random windows, in any pose, collimation, look and polarity."""

from dataclasses import dataclass, field, replace

import cv2
import numpy as np

from datamodules.geometry.mapping import Affine
from datamodules.geometry.wrist import Wrist
from datamodules.loaders.degradation import Degradation
from datamodules.loaders.wrists import LabelledImage
from lightning_modules.finder.cells import WRIST_PIXELS, standardised
from lightning_modules.finder.poses import moved

Place = tuple[LabelledImage, Wrist]  # a window's subject: a wrist, or something posed as one

_SHARES = {"wrist": 0.5, "phantom": 0.12, "mined": 0.18, "other": 0.13, "arm": 0.05, "noise": 0.02}
_SEARCHED_SIZES = (20, 100)  # of a wrist, in pixels
_DEGRADATION = Degradation(gamma=0.7, blur=1, sharpen=2.5, noise=0.04, resolution=0.4)


@dataclass
class Windows:
    images: list[LabelledImage]
    phantoms: list[LabelledImage]
    mined: list[Place] = field(default_factory=list)  # what the finder once took for a wrist

    def __post_init__(self) -> None:
        self._with_wrist = [image for image in self.images if image.wrists]
        self.without_wrist = [image for image in self.images if not image.wrists]

    def draw(self, side: int, rng: np.random.Generator) -> tuple[np.ndarray, list[Wrist]]:
        """The network's input, `side` pixels square, and the wrists in it."""
        image, subject = self._place(rng)
        to_window = _pose(subject, side, rng)
        grey = to_window.resample(image.pixels, (side, side), cv2.BORDER_CONSTANT)
        if rng.random() < 0.15:
            grey = cv2.createCLAHE(rng.uniform(1, 4), (3, 3)).apply(grey)
        if rng.random() < 0.2:
            grey = _covered(grey, moved(subject, to_window), rng)
        grey = _DEGRADATION(grey, rng)
        wrists = [moved(wrist, to_window) for wrist in image.wrists]
        if rng.random() < 0.5:
            grey, wrists = _collimated(grey, wrists, moved(subject, to_window), rng)
        if rng.random() < 0.25:
            grey, wrists = 1 - grey, [replace(wrist, inverted=True) for wrist in wrists]
        # In a search, the mean and the deviation are those of the whole image.
        gain, shift = np.exp(rng.normal(0, 0.2)), rng.normal(0, 0.25)
        return (standardised(grey) * gain + shift).astype(np.float32), wrists

    def _place(self, rng: np.random.Generator) -> Place:
        kind = rng.choice(list(_SHARES), p=list(_SHARES.values()))
        if kind == "mined" and self.mined:
            return self.mined[rng.integers(len(self.mined))]
        if kind == "noise":
            return _anywhere(_noise(rng), rng)
        if kind in ("mined", "other"):
            return _anywhere(self.without_wrist[rng.integers(len(self.without_wrist))], rng)
        images = self.phantoms if kind == "phantom" else self._with_wrist
        image = images[rng.integers(len(images))]
        if kind == "arm":
            return _anywhere(image, rng)
        return image, image.wrists[rng.integers(len(image.wrists))]


def _anywhere(image: LabelledImage, rng: np.random.Generator) -> Place:
    """The brightest of a few random points, which is mostly on the body."""
    points = rng.integers(image.pixels.shape, size=(4, 2))
    y, x = points[image.pixels[points[:, 0], points[:, 1]].argmax()]
    return image, Wrist(x, y, rng.uniform(0, 360), 50 * np.exp(rng.uniform(0, 1.7)))


def _noise(rng: np.random.Generator) -> LabelledImage:
    """Blank, or blotches of any size."""
    blotches = int(np.exp(rng.uniform(0, np.log(300))))
    coarse = rng.integers(256, size=(blotches, blotches), dtype=np.uint8)
    method = cv2.INTER_CUBIC if rng.random() < 0.7 else cv2.INTER_NEAREST
    return LabelledImage("noise", cv2.resize(coarse, (300, 300), interpolation=method), [])


def _pose(subject: Wrist, side: int, rng: np.random.Generator) -> Affine:
    """Half of the windows are as the search meets a wrist, and half as it is then measured."""
    if rng.random() < 0.5:
        size = np.exp(rng.uniform(*np.log(_SEARCHED_SIZES)))
        degrees, shift = rng.uniform(0, 360), rng.uniform(-0.38, 0.38, 2) * side
    else:
        size = WRIST_PIXELS * np.exp(rng.normal(0, 0.18))
        degrees, shift = subject.degrees_to_upright + rng.normal(0, 12), rng.normal(0, 6, 2)
    window = Affine.window(subject.centre, subject.size * side / size, side, degrees)
    if rng.random() < 0.5:
        window = Affine.mirror(side) @ window
    return Affine.similarity(shift) @ window


def _covered(grey: np.ndarray, subject: Wrist, rng: np.random.Generator) -> np.ndarray:
    """Under the haze of a cast, or with bright bars such as plates, wires and side markers."""
    from_subject = subject.to_upright(1).inverse  # the wrist region is the unit square
    cover = np.zeros_like(grey)
    if rng.random() < 0.5:
        start, end = from_subject.points(np.array([[0.5, -0.5], [0.5, 3]])).astype(int).tolist()
        cv2.line(cover, start, end, 255, round(subject.size * rng.uniform(0.7, 1.1)))
        weave = cv2.resize(rng.uniform(0.7, 1, rng.integers(8, 60, 2)), grey.shape)
        haze = cv2.GaussianBlur(cover, (0, 0), 2) / 255 * weave * rng.uniform(0.25, 0.7)
        return grey + haze * (int(grey.max()) - grey)
    for _ in range(rng.integers(1, 4)):
        ends = rng.normal((0.5, 0.8), (0.25, 0.4), (2, 2))
        start, end = from_subject.points(ends).astype(int).tolist()
        cv2.line(
            cover, start, end, 255, int(1 + subject.size * rng.uniform(0, 0.35) ** 2), cv2.LINE_AA
        )
    return np.maximum(grey, cover)


def _collimated(
    grey: np.ndarray, wrists: list[Wrist], subject: Wrist, rng: np.random.Generator
) -> tuple[np.ndarray, list[Wrist]]:
    """Keeps a rectangle around the subject, mostly along the limb, and the wrists within it."""
    skew = rng.normal(0, 8) if rng.random() < 0.75 else rng.uniform(0, 360)
    to_field = Affine.similarity(
        zoom=1 / subject.size, degrees=subject.degrees_to_upright + skew
    ) @ Affine.similarity(-subject.centre)
    # In wrist sizes: to the left and to the fingers, then to the right and to the elbow.
    low, high = -rng.uniform((0.33, 0.35), (1, 1.5)), rng.uniform((0.33, 0.4), (1, 1.8))
    corners = np.array([low, (high[0], low[1]), high, (low[0], high[1])])
    field_mask = np.zeros(grey.shape, np.uint8)
    outline = to_field.inverse.points(corners).round().astype(np.int32)
    cv2.fillConvexPoly(field_mask, outline, 255, cv2.LINE_AA)
    inside = field_mask / np.float32(255)
    if rng.random() < 0.5:  # an image that was cut to this field is stretched anew
        darkest, brightest, _, _ = cv2.minMaxLoc(grey, (field_mask == 255).view(np.uint8))
        grey = ((grey - darkest) / max(brightest - darkest, 0.05)).clip(0, 1)
    outside = float(rng.choice([0, rng.random(), 1], p=[0.7, 0.18, 0.12]))

    def is_kept(wrist: Wrist) -> bool:
        centre = to_field.points(wrist.centre)
        return bool((low < centre).all() and (centre < high).all())

    return grey * inside + outside * (1 - inside), list(filter(is_kept, wrists))
