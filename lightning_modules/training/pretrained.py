"""Where a backbone's first weights come from."""

from pathlib import Path

import timm
from huggingface_hub import try_to_load_from_cache
from timm.models import load_checkpoint
from torch import Tensor

from datamodules.errors import InputError
from lightning_modules.networks.backbone import (
    STRIDES,
    build_backbone,
    check_backbone,
    create_stages,
)

PRETRAINED, RANDOM = "pretrained", "random"
Weights = dict[str, Tensor]


def require_backbone(backbone: str, stage: str, levels: int = len(STRIDES)) -> None:
    """`backbone` is a timm name, or a class of the user's. `stage` is for the message."""
    try:
        check_backbone(build_backbone(backbone, levels), levels)
    except (ValueError, RuntimeError) as error:
        raise InputError(f"{stage} cannot use the backbone {backbone}: {error}.") from None


def fetch_weights(backbone: str, source: str, stage: str) -> Weights | None:
    """`source` is "pretrained", a file, or "random" (which gives None). `stage` is for messages."""
    if not timm.is_model(backbone):
        raise InputError(f"{stage} cannot use the backbone {backbone}: timm has no such model.")
    require_backbone(backbone, stage)
    if source == RANDOM:
        return None
    if source != PRETRAINED and not Path(source).is_file():
        raise InputError(f"{stage}.weights={source} is no file, nor {PRETRAINED} or {RANDOM}.")
    try:
        file = _downloaded(backbone) if source == PRETRAINED else source
        overlay = None if file is None else {"file": file}
        if source != PRETRAINED:
            _check_fit(backbone, source)
        return create_stages(backbone, pretrained=True, pretrained_cfg_overlay=overlay).state_dict()
    except Exception as error:  # the hub, its HTTP client and the file readers share no base class
        failure = (
            "could not be downloaded" if source == PRETRAINED else f"do not load from {source}"
        )
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"The weights of {backbone} {failure} ({type(error).__name__}: {cause})\n"
            f"Get model.safetensors from https://huggingface.co/timm/{backbone} on a machine that "
            f"is online, and pass {stage}.weights=FILE.\n"
            f"To train from random weights instead, pass {stage}.weights={RANDOM}."
        ) from None


def _downloaded(backbone: str) -> str | None:
    """The file in the hub's cache. timm would ask the hub about it again, in every job."""
    repository = timm.get_pretrained_cfg_value(backbone, "hf_hub_id")
    found = repository and try_to_load_from_cache(repository, "model.safetensors")
    return found if isinstance(found, str) else None


def _check_fit(backbone: str, file: str) -> None:
    """timm would silently leave the layers that the file lacks at random weights."""
    model = timm.create_model(backbone, num_classes=0)
    classifier = timm.get_pretrained_cfg_value(backbone, "classifier") or ()
    missing, unexpected = load_checkpoint(model, file, strict=False)
    if misfits := [*missing, *(name for name in unexpected if not name.startswith(classifier))]:
        raise ValueError(f"{len(misfits)} tensors are missing or foreign, such as {misfits[0]}")
