"""Which files of a folder a command wrote, and whether they are still as it left them."""

import hashlib
import sys
from fnmatch import fnmatchcase
from pathlib import Path

from datamodules.storage.versioned import read_versioned_json, write_versioned_json

FORMAT_VERSION = 1
UNHASHED = ""
Record = dict[str, str]  # each file's SHA-256, by its path in the folder

_FOLD = ("config.yaml", "metrics.json", "report.html", "predictions.csv", "boxes.csv", "details/*")
_TABLES = (
    *("boxes", "boxes_by_fold", "boxes_ranked", "crops", "error_ratios", "not_assessed"),
    *("paired_tests", "screening", "seeds", "shortcuts", "studies", "studies_by_fold"),
    *("subgroups", "texture_*"),
)
_FIGURES = ("roc", "pr", "calibration", "froc")
# Releases up to 0.3.0 kept no hashes. By command: files that mark its folder, and what it wrote.
_UNHASHED_OUTPUTS = {
    "run": (["details/truth_images.csv"], [*_FOLD, "boxes.coco.json", "model/*"]),
    "external": ([".written", "metrics.json"], [*_FOLD, ".written"]),
    "export": ([".written", "model.json"], [".written", "model.json", "*.safetensors"]),
    "combine": (
        [".written", "fold*/metrics.json"],
        [".written", "pooled.json", "report.html", *(f"fold*/{name}" for name in _FOLD)],
    ),
    "predict": (
        [".written", "files.csv"],
        [
            *(".written", "files.csv", "predictions.csv", "boxes.csv", "undecided.csv"),
            *("report.html", "notes.txt", "overlays/*.png", "dicom/*.dcm"),
        ],
    ),
}
_UNHASHED_TABLES = [f"tables/{name}.{suffix}" for name in _TABLES for suffix in ("csv", "tex")]
_UNHASHED_FIGURES = [f"figures/{name}.{suffix}" for name in _FIGURES for suffix in ("pdf", "svg")]


def record_name(command: str) -> str:
    return f".written-by-{command}.json"


def read_record(folder: Path, command: str) -> Record:
    """Empty if the command has not written there. An old release's files are `UNHASHED`."""
    path = folder / record_name(command)
    if path.is_file():
        return read_versioned_json(path, FORMAT_VERSION)[1].get("sha256", {})
    if command == "prepare":
        return _old_cohort(folder)
    if command == "report":
        return dict.fromkeys(_old_report(folder), UNHASHED)
    marks, patterns = _UNHASHED_OUTPUTS.get(command, ([], []))
    if not marks or not all(any(folder.glob(mark)) for mark in marks):
        return {}
    names = [name for name in files_in(folder) if any(fnmatchcase(name, p) for p in patterns)]
    return dict.fromkeys(names, UNHASHED)


def write_record(folder: Path, command: str, record: Record) -> None:
    write_versioned_json(folder / record_name(command), {"sha256": record}, FORMAT_VERSION)


def is_as_written(folder: Path, name: str, record: Record) -> bool:
    """An old release's file may be edited all the same, so it is archived before it goes."""
    path = folder / name
    if name not in record or path.is_symlink() or not path.is_file():
        return False
    return record[name] == UNHASHED or record[name] == sha256(path)


def sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def files_in(folder: Path) -> list[str]:
    """With links, which are not followed."""
    found = (path for path in folder.rglob("*") if path.is_symlink() or not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _old_cohort(folder: Path) -> Record:
    path = folder / "prepared.json"
    if not path.is_file():
        return {}
    hashes = read_versioned_json(path, sys.maxsize)[1].get("sha256", {})
    return {**hashes, path.name: sha256(path)}


def _old_report(folder: Path) -> list[str]:
    runs = [
        file.parent
        for file in folder.rglob("pooled.json")
        if any(file.parent.glob("fold*/metrics.json"))
        and not (file.parent / record_name("report")).exists()
    ]
    found = [run / name for run in runs for name in ("pooled.json", "report.html")]
    if all((folder / f"tables/studies.{suffix}").is_file() for suffix in ("csv", "tex")):
        patterns = ["report.html", *_UNHASHED_TABLES, *_UNHASHED_FIGURES]
        found += [file for pattern in patterns for file in folder.glob(pattern)]
    return [file.relative_to(folder).as_posix() for file in found if file.is_file()]
