"""A model on disk: weights and versioned JSON, with no code, name or path."""

import hashlib
from functools import cache
from pathlib import Path

import numpy as np
from pydantic import TypeAdapter, ValidationError
from safetensors import SafetensorError
from safetensors.numpy import load, save

from datamodules.errors import InputError
from datamodules.geometry.excerpts import WristFinder
from datamodules.storage.versioned import damaged, read_versioned_json, write_versioned_json
from lightning_modules.assembly import Assembly
from lightning_modules.bundle_format import (
    DESCRIPTION,
    FINDER,
    FORMAT_VERSION,
    SEEN,
    Description,
    MemberDescription,
    graph_file,
    weights_file,
)
from lightning_modules.finder import Finder, builtin_finder
from lightning_modules.inference.model import Model
from lightning_modules.inference.protocols import Tensors
from lightning_modules.upgrades.bundles import upgrade_description, upgrade_tensors

BUILTIN = "builtin"
BUILTIN_FOLDER = Path(__file__).with_name(BUILTIN)


def save_bundle(model: Model, folder: Path, shipped: bool = False, portable: bool = False) -> None:
    """A `portable` bundle also holds its networks as ONNX graphs, and runs without torch.

    The one that is `shipped` does too. Its weights are float16, and its finder is the package's.
    """
    folder.mkdir(parents=True, exist_ok=True)
    checksums, members = {}, []

    def write(name: str, content: bytes) -> None:
        (folder / name).write_bytes(content)
        checksums[name] = _sha256(content)

    write(SEEN, save({"digests": np.array(sorted(model.seen), np.int64)}))
    if model.finder is not None and not shipped:
        write(FINDER, model.finder.graph)
    for number, member in enumerate(model.members):
        stage1, stage2 = member.localizer.stored(), member.method.stored()
        members.append(MemberDescription(stage1.spec, stage2.spec, member.calibration))
        parts = {
            part: _halved(tensors) if shipped else tensors
            for part, tensors in (stage1.tensors | stage2.tensors).items()
            if weights_file(part, number) not in checksums
        }
        for part, tensors in parts.items():
            write(weights_file(part, number), save(tensors))
        if portable or shipped:
            from lightning_modules.portable.exporting import member_graphs

            for part, graph in member_graphs(members[-1], parts).items():
                write(graph_file(part, number), graph)
    finder = "file" if FINDER in checksums else "builtin" if shipped else "none"
    description = Description(model.card, model.thresholds, members, finder, checksums)  # type: ignore[arg-type]
    content = TypeAdapter(Description).dump_python(description, mode="json")
    write_versioned_json(
        folder / DESCRIPTION, {"about": model.describe(), **content}, FORMAT_VERSION
    )


def load_bundle(folder: str | Path, device: str = "cpu") -> Model:
    """`folder` may be "builtin". It needs no network, and runs no code from the folder."""
    folder = BUILTIN_FOLDER if folder == BUILTIN else Path(folder)
    place = folder.absolute()  # weights may be read again later
    version, description = _read_description(folder / DESCRIPTION)

    def content(name: str) -> bytes:
        try:
            found = (place / name).read_bytes()
        except OSError as error:
            raise damaged(folder / name, error.strerror) from None
        if name in description.sha256 and _sha256(found) != description.sha256[name]:
            raise damaged(folder / name, "its checksum differs")
        return found

    def arrays(name: str) -> Tensors:
        try:
            return load(content(name))
        except SafetensorError as error:
            raise damaged(folder / name, error) from None

    def tensors(part: str, member: int) -> Tensors | None:
        name = weights_file(part, member)
        if part == "familiarity" and name not in description.sha256:
            return None
        return upgrade_tensors(version, part, arrays(name))

    def graph(part: str, member: int) -> bytes | None:
        name = graph_file(part, member)
        return content(name) if name in description.sha256 else None

    try:
        finder: WristFinder | None = None
        if description.finder != "none":
            finder = _finder(content(FINDER)) if description.finder == "file" else builtin_finder()
        assembly = Assembly(tensors, graph, device, f"The model in {folder}")
        members = [assembly.pipeline(*numbered) for numbered in enumerate(description.members)]
        seen = arrays(SEEN)["digests"].tolist() if SEEN in description.sha256 else []
    except InputError:
        raise
    except Exception as error:  # values of the right type that no network can be built from
        raise damaged(folder / DESCRIPTION, repr(error)) from None
    return Model(finder, members, description.thresholds, description.card, frozenset(seen))


def _read_description(path: Path) -> tuple[int, Description]:
    version, content = read_versioned_json(path, FORMAT_VERSION)
    try:
        description = TypeAdapter(Description).validate_python(
            upgrade_description(version, content)
        )
    except ValidationError as error:
        first = error.errors()[0]
        raise damaged(path, f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise damaged(path, repr(error)) from None
    if not description.members or not 0 <= description.thresholds.study <= 1:
        raise damaged(path, "it lacks a member, or a threshold from 0 to 1")
    return version, description


@cache
def _finder(graph: bytes) -> Finder:
    """The folds of a run carry the same one."""
    return Finder(graph)


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _halved(tensors: Tensors) -> Tensors:
    """Only the kernels, which are nearly all: a batch norm's variance may be too small for it."""
    return {name: t.astype(np.float16) if t.ndim == 4 else t for name, t in tensors.items()}
