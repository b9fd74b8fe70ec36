"""A trained pipeline on disk: safetensors and versioned JSON, with no code, name or path."""

from dataclasses import dataclass
from pathlib import Path

from pydantic import TypeAdapter
from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from datamodules.cohort_tables import View
from datamodules.crops import CropFormat
from datamodules.errors import InputError
from datamodules.versioned import read_versioned_json, write_versioned_json
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.pipeline import Pipeline
from lightning_modules.stage1 import BoneLocalizer, LocalizerSpec
from lightning_modules.stage2 import DetectorSpec, FractureDetector

FORMAT_VERSION = 1
DESCRIPTION, STAGE1, STAGE2 = "model.json", "stage1.safetensors", "stage2.safetensors"


@dataclass(frozen=True)
class _Description:
    synthetic: bool
    stage1: LocalizerSpec | None
    stage2: DetectorSpec
    crop_format: CropFormat
    views: list[View]
    thresholds: Thresholds


def save_bundle(pipeline: Pipeline, folder: Path, synthetic: bool) -> None:
    folder.mkdir(parents=True)
    localizer = pipeline.localizer
    description = _Description(
        synthetic,
        None if localizer is None else localizer.spec,
        pipeline.detector.spec,
        pipeline.crop_format,
        pipeline.views,
        pipeline.thresholds,
    )
    content = TypeAdapter(_Description).dump_python(description, mode="json")
    write_versioned_json(folder / DESCRIPTION, content, FORMAT_VERSION)
    save_weights(pipeline.detector, folder / STAGE2)
    if localizer is not None:
        save_weights(localizer, folder / STAGE1)


def load_bundle(folder: Path) -> Pipeline:
    """Load onto the CPU, with no network access."""
    content = read_versioned_json(folder / DESCRIPTION, FORMAT_VERSION)
    description = TypeAdapter(_Description).validate_python(content)
    localizer = None
    if description.stage1 is not None:
        localizer = BoneLocalizer(description.stage1)
        load_weights(localizer, folder / STAGE1)
    detector = FractureDetector(description.stage2)
    load_weights(detector, folder / STAGE2)
    return Pipeline(
        localizer, detector, description.crop_format, description.views, description.thresholds
    )


def save_weights(module: nn.Module, path: Path) -> None:
    # Copies, because safetensors takes neither channels-last nor shared tensors.
    weights = {
        name: value.cpu().contiguous().clone() for name, value in module.state_dict().items()
    }
    path.write_bytes(save(weights))


def load_weights(module: nn.Module, path: Path) -> None:
    """Fill the module, and leave it ready to predict."""
    try:
        module.load_state_dict(load_file(path), strict=True)
    except (OSError, RuntimeError, SafetensorError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{path} is damaged ({cause}). Restore it, or delete its folder and train again."
        ) from None
    module.eval()
