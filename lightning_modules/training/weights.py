"""A module's tensors in a safetensors file."""

from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import Tensor, nn

from datamodules.storage.atomic import replacing
from datamodules.storage.versioned import damaged


def serialized(module: nn.Module) -> bytes:
    # Copies, because safetensors takes neither channels-last nor shared tensors.
    return save({name: t.cpu().contiguous().clone() for name, t in module.state_dict().items()})


def save_weights(module: nn.Module, path: Path) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(serialized(module))


def read_tensors(path: Path) -> dict[str, Tensor]:
    try:
        return load_file(path)
    except (OSError, SafetensorError) as error:
        raise damaged(path, error) from None


def load_weights(module: nn.Module, path: Path) -> None:
    """Fill the module, and leave it ready to predict."""
    try:
        module.load_state_dict(read_tensors(path), strict=True)
    except RuntimeError as error:
        raise damaged(path, error) from None
    module.eval()
