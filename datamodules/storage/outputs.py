"""The one rule on output: a command replaces only what it wrote itself and nobody has edited."""

import itertools
import logging
import os
import shutil
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datamodules.errors import InputError
from datamodules.storage.atomic import claim, remove_lock_file, staged
from datamodules.storage.records import (
    UNHASHED,
    Record,
    files_in,
    is_as_written,
    read_record,
    record_name,
    sha256,
    write_record,
)

_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # left by a look in a file manager
_NAMES_SHOWN = 3
log = logging.getLogger(__name__)


def check_output(out: Path, command: str, overwrite: bool) -> None:
    """Raise unless `output_folder` may write `out`. Call it before the slow work."""
    if out.is_mount() or Path.cwd().is_relative_to(out.resolve()):  # neither can be renamed safely
        raise InputError(f"out={out} must be a folder of its own. Name a new one inside it.")
    if not out.exists():
        return
    if not out.is_dir():
        raise InputError(f"{out} is a file. Choose another out=.")
    names = [name for name in files_in(out) if Path(name).name not in _LITTER]
    if not names:
        return
    if not (record := read_record(out, command)):
        raise InputError(f"{out} holds files that this command did not write. Choose another out=.")
    record = _reported_in(out.resolve()) | record
    names = [name for name in names if name not in (record_name(command), record_name("report"))]
    if foreign := [name for name in names if not is_as_written(out, name, record)]:
        raise InputError(
            f"{out} holds files that were edited, or that this command did not write: "
            f"{_listed(foreign)}. Move them away, or choose another out=."
        )
    if not overwrite:
        raise InputError(
            f"{out} exists. Choose another out=, or pass overwrite=true to replace it."
        )


@contextmanager
def output_folder(out: Path, command: str, overwrite: bool) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `out`, whole, if all goes well."""
    out = out.resolve()
    check_output(out, command, overwrite)
    with _writing(out), claim(out), staged(out) as scratch:
        yield scratch
        write_record(scratch, command, _hashes(scratch))
        check_output(out, command, overwrite)  # the work may have taken hours
        if UNHASHED in (record := read_record(out, command)).values():
            _archive(out, list(record), out.with_name(f"{out.name}-replaced"))


def check_files(out: Path, command: str, names: Collection[str], overwrite: bool) -> None:
    """Raise if `output_files` could not write these names. Call it before the slow work."""
    if (foreign := _in_the_way(out, names, read_record(out, command))) and not overwrite:
        raise InputError(
            f"{out} holds files that were edited, or that this command did not write: "
            f"{_listed(foreign)}. Choose another out=, or pass overwrite=true, "
            "which keeps them in replaced.zip."
        )


@contextmanager
def output_files(
    out: Path, command: str, overwrite: bool = False, *, merged: Collection[str] = ()
) -> Iterator[Path]:
    """Yield a scratch folder whose files move into `out`, which may hold other things too.

    What the command wrote there before, and does not write now, goes. `merged` names files that
    users fill in and the command carries over itself: they are replaced unchecked, and never go.
    """
    scratch, is_new = out / f".{command}.partial", not out.exists()
    try:
        with _writing(scratch), claim(scratch):
            shutil.rmtree(scratch, ignore_errors=True)  # left by a process that was killed
            scratch.mkdir()
            try:
                yield scratch
                _move_in(scratch, out, command, overwrite, merged)
            finally:
                shutil.rmtree(scratch, ignore_errors=True)
    finally:
        if is_new:
            with suppress(OSError):  # it goes only if it is empty
                out.rmdir()


def _move_in(
    scratch: Path, out: Path, command: str, overwrite: bool, merged: Collection[str]
) -> None:
    before = read_record(out, command)
    now = {name: digest for name, digest in _hashes(scratch).items() if name not in merged}
    changed = [name for name in now if not is_as_written(out, name, now)]
    check_files(out, command, changed, overwrite)
    stale = [name for name in before if name not in now and name not in merged]
    stale = [name for name in stale if _is_inside(name) and is_as_written(out, name, before)]
    unhashed = [name for name in (*changed, *stale) if before.get(name) == UNHASHED]
    if kept := [*_in_the_way(out, changed, before), *unhashed]:
        _archive(out, kept, out / "replaced")
    write_record(scratch, command, now)
    for name in stale:
        (out / name).unlink()
        for folder in Path(name).parents[:-1]:
            with suppress(OSError):  # it goes only if it is empty
                (out / folder).rmdir()
    # The record goes last: after an interruption, each file fits it or the next call's output.
    for name in sorted(files_in(scratch), key=lambda name: name == record_name(command)):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(scratch / name, out / name)


def _in_the_way(out: Path, names: Collection[str], record: Record) -> list[str]:
    present = [name for name in names if os.path.lexists(out / name)]
    if folders := [name for name in present if (out / name).is_dir()]:
        raise InputError(f"{out / folders[0]} is a folder. Move it away, or choose another out=.")
    return [name for name in present if not is_as_written(out, name, record)]


def _reported_in(out: Path) -> Record:
    """What `report` added to the folder. It describes the output that is replaced, so it goes."""
    return {
        (folder / name).relative_to(out).as_posix(): digest
        for folder in (*out.parents, out)
        if os.access(folder / record_name("report"), os.R_OK)
        for name, digest in read_record(folder, "report").items()
        if (folder / name).is_relative_to(out)
    }


def _archive(folder: Path, names: list[str], stem: Path) -> None:
    """As a ZIP file, since an old run in a folder would be taken for one more run."""
    numbered = (f"{stem}-{n}.zip" if n > 1 else f"{stem}.zip" for n in itertools.count(1))
    path = next(name for name in numbered if not os.path.lexists(name))
    try:
        with zipfile.ZipFile(path, "w", strict_timestamps=False) as archive:
            for name in filter(lambda name: (folder / name).exists(), names):
                archive.write(folder / name, name)
    except BaseException:
        Path(path).unlink(missing_ok=True)
        raise
    log.info("Replaced files that may have held your edits are kept in %s.", path)


@contextmanager
def _writing(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder.parent} ({error.strerror or error}). "
            "Make room there, or choose another out=."
        ) from None
    finally:
        remove_lock_file(folder)


def _hashes(folder: Path) -> Record:
    return {name: sha256(folder / name) for name in files_in(folder)}


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more
