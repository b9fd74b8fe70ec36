"""Between torch modules and the NumPy arrays that inference and bundles work on."""

import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import nn

from datamodules.errors import InputError
from lightning_modules.inference.protocols import Tensors

_CUDNN_FLAGS = threading.RLock()  # they belong to the process, and studies run in threads


def tensors_of(module: nn.Module) -> Tensors:
    return {name: t.cpu().contiguous().numpy().copy() for name, t in module.state_dict().items()}


def fill[Module: nn.Module](module: Module, tensors: Tensors) -> Module:
    """With all of them, ready to predict."""
    module.load_state_dict({name: torch.tensor(array) for name, array in tensors.items()})
    return module.eval()


def device_of(module: nn.Module) -> torch.device:
    """Where its weights are. A LightningModule's `.device` misses a move of its parent."""
    return next(module.parameters()).device


@contextmanager
def exact_inference() -> Iterator[None]:
    """A GPU's TF32 convolutions would move the answers in the third decimal."""
    flags = torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False)
    with ExitStack() as stack, torch.inference_mode():
        if torch.cuda.is_available():
            stack.enter_context(_CUDNN_FLAGS)
            stack.enter_context(flags)
        yield


def choose_device(wanted: str) -> str:
    if wanted == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    if wanted.startswith("cuda") and not torch.cuda.is_available():
        raise InputError("torch sees no GPU. Install its CUDA build, or ask for the cpu.")
    return wanted
