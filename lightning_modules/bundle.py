"""A model on disk: safetensors and versioned JSON, with no code, name or path."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import torch
from pydantic import Field, TypeAdapter, ValidationError
from safetensors.torch import save

from datamodules.errors import InputError
from datamodules.geometry.crops import CropFormat
from datamodules.images.image import View
from datamodules.storage.versioned import read_versioned_json, write_versioned_json
from lightning_modules.evaluation.calibration import Calibration
from lightning_modules.evaluation.tables import Thresholds
from lightning_modules.inference.card import Card
from lightning_modules.inference.model import Model
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.inference.protocols import Classifier
from lightning_modules.stage1.detector import LocalizerKind, require_detectron2
from lightning_modules.stage1.familiarity import Familiarity
from lightning_modules.stage1.module import BoneLocalizer, LocalizerSpec
from lightning_modules.stage2.method import MAX_NETWORKS, NetworkClassifier
from lightning_modules.stage2.module import DetectorSpec, FractureDetector
from lightning_modules.texture.method import TextureClassifier, TextureSpec
from lightning_modules.training.weights import damaged, load_weights, read_tensors, serialized

FORMAT_VERSION = 3
DESCRIPTION, SEEN = "model.json", "seen.safetensors"


@dataclass(frozen=True)
class _Member:
    stage1: LocalizerSpec | None
    stage2: DetectorSpec | TextureSpec
    crop_format: CropFormat
    views: list[View]
    calibration: Calibration | None = None
    familiarity_features: int | None = None
    networks: Annotated[int, Field(ge=1, le=MAX_NETWORKS)] = 1


@dataclass(frozen=True)
class _Description:
    card: Card
    thresholds: Thresholds
    members: list[_Member]
    sha256: dict[str, str] = field(default_factory=dict)  # of each file beside it


def save_bundle(model: Model, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    checksums = {}

    def write(name: str, content: bytes) -> None:
        (folder / name).write_bytes(content)
        checksums[name] = hashlib.sha256(content).hexdigest()

    write(SEEN, save({"digests": torch.tensor(sorted(model.seen), dtype=torch.int64)}))
    for number, member in enumerate(model.members):
        write(_file("stage2", number), member.classifier.weights())
        for part, module in (("stage1", member.localizer), ("familiarity", member.familiarity)):
            if module is not None:
                write(_file(part, number), serialized(module))
    members = [_describe(member) for member in model.members]
    description = _Description(model.card, model.thresholds, members, checksums)
    content = TypeAdapter(_Description).dump_python(description, mode="json")
    write_versioned_json(
        folder / DESCRIPTION, {"about": model.describe(), **content}, FORMAT_VERSION
    )


def load_bundle(folder: str | Path, device: str = "cpu") -> Model:
    """It needs no network, and runs no code from the folder."""
    folder = Path(folder)
    description = _read_description(folder / DESCRIPTION)
    if any(m.stage1 and m.stage1.kind == LocalizerKind.FASTER_RCNN for m in description.members):
        require_detectron2(f"The model in {folder}", "use a model that has localizer=one_stage")
    for name, checksum in description.sha256.items():
        _verify(folder / Path(name).name, checksum)
    try:
        members = [_build(m, folder, number) for number, m in enumerate(description.members)]
    except InputError:
        raise
    except Exception as error:  # values of the right type that no network can be built from
        raise damaged(folder / DESCRIPTION, repr(error)) from None
    seen = read_tensors(folder / SEEN)["digests"].tolist() if SEEN in description.sha256 else []
    members = [member.to(device) for member in members]
    return Model(members, description.thresholds, description.card, frozenset(seen))


def _file(part: str, member: int) -> str:
    return f"{part}-{member}.safetensors" if member else f"{part}.safetensors"


def _describe(member: Pipeline) -> _Member:
    return _Member(
        None if member.localizer is None else member.localizer.spec,
        member.classifier.spec,
        member.crop_format,
        member.views,
        member.calibration,
        None if member.familiarity is None else len(member.familiarity.mean),
        len(member.classifier.detectors) if isinstance(member.classifier, NetworkClassifier) else 1,
    )


def _read_description(path: Path) -> _Description:
    version, content = read_versioned_json(path, FORMAT_VERSION)
    if version == 1:  # one member, described at the top level
        content = {**content, "card": content, "members": [content]}
    try:
        description = TypeAdapter(_Description).validate_python(content)
    except ValidationError as error:
        fault = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}") from None
    if not description.members or not 0 <= description.thresholds.study <= 1:
        raise damaged(path, "it lacks a member, or a threshold from 0 to 1")
    return description


def _verify(path: Path, checksum: str) -> None:
    try:
        with path.open("rb") as file:
            found = hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise damaged(path, error.strerror) from None
    if found != checksum:
        raise damaged(path, "its checksum differs")


def _build(member: _Member, folder: Path, number: int) -> Pipeline:
    def filled(module: Any, part: str) -> Any:
        load_weights(module, folder / _file(part, number))
        return module

    classifier: Classifier
    if isinstance(member.stage2, TextureSpec):
        tensors = read_tensors(folder / _file("stage2", number))
        classifier = TextureClassifier(member.stage2, {k: t.numpy() for k, t in tensors.items()})
    else:
        classifier = NetworkClassifier(
            [FractureDetector(member.stage2) for _ in range(member.networks)]
        )
        filled(classifier.module, "stage2")
    features = member.familiarity_features
    return Pipeline(
        None if member.stage1 is None else filled(BoneLocalizer(member.stage1), "stage1"),
        None if features is None else filled(Familiarity(features), "familiarity"),
        classifier,
        member.crop_format,
        member.views,
        member.calibration,
    )
