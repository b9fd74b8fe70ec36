"""Files and folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from datamodules.errors import InputError


def lock_file(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")


def _lock(folder: Path) -> FileLock:
    return FileLock(lock_file(folder.resolve()), is_singleton=True)


def remove_lock_file(folder: Path) -> None:
    """Unless this thread still claims the folder."""
    if not _lock(folder).is_locked:
        with suppress(OSError):
            lock_file(folder).unlink()


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Wait until no other process works on `folder`. A thread may nest its claims."""
    lock = _lock(folder)
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except OSError as error:
        raise InputError(
            f"Cannot write in {folder.parent} ({error.strerror}). Choose another out=."
        ) from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def replacing(file: Path) -> Iterator[Path]:
    """Yield a scratch path that takes the place of `file` if all goes well."""
    scratch = file.with_name(f".{file.name}.partial")
    try:
        yield scratch
        scratch.replace(file)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Yield a scratch folder that takes the place of `folder` if all goes well. Claim it first."""
    scratch, previous = (folder.with_name(f".{folder.name}.{end}") for end in ("partial", "old"))
    for leftover in (scratch, previous):
        shutil.rmtree(leftover, ignore_errors=True)
    scratch.mkdir(parents=True)
    try:
        yield scratch
    except BaseException:
        shutil.rmtree(scratch, ignore_errors=True)
        raise
    if folder.exists():
        folder.rename(previous)
    scratch.rename(folder)
    shutil.rmtree(previous, ignore_errors=True)
