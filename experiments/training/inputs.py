"""The files and the user's own parts that a run's settings name."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import timm
from pydantic import TypeAdapter

from datamodules.errors import InputError
from datamodules.geometry.excerpts import WristFinder
from datamodules.images.store import finder_digest
from experiments.results.identity import CONTENTS, digest
from experiments.results.models import bundle_folders
from experiments.training.settings import RunSettings, Stage2Settings
from lightning_modules.bundle import BUILTIN_FOLDER
from lightning_modules.finder import builtin_finder
from lightning_modules.networks.backbone import Backbone
from lightning_modules.networks.fusion import StudyHead
from lightning_modules.parts import NotInstalledError, find_part, import_parts, source_digest
from lightning_modules.stage1.detector import require_detectron2
from lightning_modules.stage1.spec import LocalizerKind
from lightning_modules.stage2.losses import Loss
from lightning_modules.training.pretrained import PRETRAINED, RANDOM


def finder_of(settings: RunSettings) -> WristFinder | None:
    return None if settings.finder == "none" else builtin_finder()


def identified(settings: RunSettings) -> dict[str, Any]:
    """The typed settings as plain data, with a hash of each file and class that they name."""
    contents = {"finder": finder_digest(finder_of(settings))[:16]}
    if settings.init is not None:
        contents["init"] = _digest_of_bundles(bundle_folders(settings.init))
    for name, stage in (("stage1", settings.stage1), ("stage2", settings.stage2)):
        if stage and stage.weights not in (PRETRAINED, RANDOM) and Path(stage.weights).is_file():
            contents[f"{name}.weights"] = _digest_of_files([Path(stage.weights)])
    if settings.stage1 and settings.localizer == LocalizerKind.FASTER_RCNN:
        contents["stage1.d2_config"] = digest(detectron2_config(settings.stage1.d2_config))
    if settings.stage2:
        for key, part in own_parts(settings.stage2).items():
            contents[key] = source_digest(part)[:16]
        if settings.stage2.builtin:
            contents["stage2.builtin"] = _digest_of_bundles([BUILTIN_FOLDER])
    config = TypeAdapter(RunSettings).dump_python(settings, mode="json")
    method = config["stage2"] or config["texture"]
    method["views"] = [view.value for view in settings.views]
    return {**config, CONTENTS: contents}


def detectron2_config(name: str) -> dict[str, Any]:
    require_detectron2()
    from lightning_modules.stage1.faster_rcnn import read_config

    return read_config(name)


def own_parts(stage2: Stage2Settings) -> dict[str, type]:
    """By their setting. It imports their modules, which the user has named."""
    architecture, parts = stage2.architecture, {}
    named: dict[str, tuple[str, type]] = {
        "stage2.architecture.head": (architecture.head, StudyHead),
        "stage2.loss.name": (stage2.loss.name, Loss),
    }
    if not timm.is_model(architecture.backbone):
        named["stage2.architecture.backbone"] = architecture.backbone, Backbone
    for key, (name, kind) in named.items():
        try:
            if module := name.rpartition(".")[0]:
                import_parts(module)
            part: type = find_part(name, kind)
        except NotInstalledError:
            raise InputError(
                f"{key}={name} is no known name. Give a class of yours as module.Class."
            ) from None
        except InputError as error:
            raise InputError(
                f"{key}={name} is no known name, nor a class of yours. {error}"
            ) from None
        if not part.__module__.startswith("lightning_modules."):
            parts[key] = part
    return parts


def _digest_of_bundles(folders: Iterable[Path]) -> str:
    files = (
        sorted(folder.glob(kind)) for folder in folders for kind in ("*.json", "*.safetensors")
    )
    return _digest_of_files(file for found in files for file in found if file.name[0] != ".")


def _digest_of_files(files: Iterable[Path]) -> str:
    return digest([hashlib.sha256(file.read_bytes()).hexdigest() for file in files])
