"""Trains the finder on a CPU, with hard negatives mined on the way."""

import logging
from pathlib import Path

import numpy as np
import torch

from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View
from datamodules.loaders.wrists import LabelledImage
from datamodules.phantom import draw_wrist
from datamodules.storage.atomic import replacing
from experiments.pretraining.finder_export import to_graph
from experiments.pretraining.finder_network import FinderNetwork, losses, targets
from experiments.pretraining.finder_windows import Windows
from lightning_modules.finder import Finder, cells

_BATCHES = ((cells.WINDOW, 28), (160, 14))  # side and count, in turn
_LEARNING_RATE = 1e-3
_WARM_UP = 60  # steps
_DECAY = 0.6  # the last share of the steps, in which the learning rate falls to zero
_SAVE_EVERY = 100  # steps
_MINE_EVERY = 800
_MINED_IMAGES = 700

log = logging.getLogger(__name__)


def train(
    images: list[LabelledImage], checkpoint: Path, steps: int, seed: int, phantoms: int
) -> bytes:
    """The finder's graph. It goes on from the checkpoint, if there is one."""
    torch.manual_seed(seed)
    windows = Windows(images, draw_phantoms(phantoms, np.random.default_rng(seed)))
    network = FinderNetwork(pretrained=not checkpoint.exists())
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
    done = _restore(checkpoint, network, optimizer, windows) if checkpoint.exists() else 0
    totals: dict[str, float] = {}
    for step in range(done + 1, steps + 1):
        rng = np.random.default_rng([seed, step])
        if step % _MINE_EVERY == 1 and step > 1:
            _mine(network, windows, rng)
        share = min(step / _WARM_UP, 1, (steps + 1 - step) / (_DECAY * steps))
        optimizer.param_groups[0]["lr"] = _LEARNING_RATE * share
        grey, *wanted = _batch(windows, *_BATCHES[step % len(_BATCHES)], rng)
        with torch.autocast("cpu", torch.bfloat16):
            found = network(grey.contiguous(memory_format=torch.channels_last))
        terms = losses(found, *wanted)
        optimizer.zero_grad()
        torch.stack(list(terms.values())).sum().backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
        optimizer.step()
        for name, term in terms.items():
            totals[name] = totals.get(name, 0) + term.item() / _SAVE_EVERY
        if step % _SAVE_EVERY == 0 or step == steps:
            log.info("Step %d: %s", step, ", ".join(f"{k} {v:.3f}" for k, v in totals.items()))
            totals.clear()
            _save(checkpoint, step, network, optimizer, windows)
    return to_graph(network, windows)


def draw_phantoms(count: int, rng: np.random.Generator) -> list[LabelledImage]:
    """Of every view, and as small as the tests draw them."""
    phantoms = []
    for _ in range(count):
        view = View(rng.choice(list(View), p=[0.35, 0.35, 0.2, 0.1]))
        mirrored, fractured = (rng.random(2) < 0.5).tolist()
        phantom = draw_wrist(view, int(rng.integers(160, 300)), mirrored, fractured, rng)
        phantoms.append(LabelledImage("phantom", phantom.grey, [phantom.wrist]))
    return phantoms


def _batch(windows: Windows, side: int, count: int, rng: np.random.Generator) -> list[torch.Tensor]:
    drawn = [windows.draw(side, rng) for _ in range(count)]
    samples = [(grey[None], *targets(wrists, side)) for grey, wrists in drawn]
    return [torch.from_numpy(np.stack(column)) for column in zip(*samples, strict=True)]


def _mine(network: FinderNetwork, windows: Windows, rng: np.random.Generator) -> None:
    """Searches some images without a wrist, and keeps what scores for later windows."""
    finder, images = Finder(to_graph(network, windows)), windows.without_wrist
    for index in rng.permutation(len(images))[:_MINED_IMAGES]:
        image = images[index]
        windows.mined += [(image, wrist) for wrist in finder.find(image.as_uint16(), threshold=0)]
    log.info("Hard negatives so far: %d", len(windows.mined))


def _save(
    path: Path, step: int, network: FinderNetwork, optimizer: torch.optim.AdamW, windows: Windows
) -> None:
    state = {
        "step": step,
        "network": network.state_dict(),
        "optimizer": optimizer.state_dict(),
        "mined": [(image.name, w.x, w.y, w.direction, w.size) for image, w in windows.mined],
    }
    with replacing(path) as scratch:
        torch.save(state, scratch)


def _restore(
    path: Path, network: FinderNetwork, optimizer: torch.optim.AdamW, windows: Windows
) -> int:
    state = torch.load(path, weights_only=True)
    network.load_state_dict(state["network"])
    optimizer.load_state_dict(state["optimizer"])
    images = {image.name: image for image in windows.without_wrist}
    windows.mined = [(images[name], Wrist(*at)) for name, *at in state["mined"] if name in images]
    return state["step"]
