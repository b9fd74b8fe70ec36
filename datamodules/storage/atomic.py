"""Files and folders that appear whole or not at all."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from datamodules.errors import InputError


def lock_file(folder: Path) -> Path:
    return folder.with_name(f".{folder.name}.lock")


@contextmanager
def claim(folder: Path) -> Iterator[None]:
    """Wait until no other process works on `folder`."""
    lock = FileLock(lock_file(folder))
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
    yield scratch
    scratch.replace(file)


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
