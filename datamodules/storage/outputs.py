"""An output folder that appears whole, and replaces only what the same command wrote."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from datamodules.errors import InputError
from datamodules.storage.atomic import claim, lock_file, staged

_RECORD = ".written"  # the names that the command wrote, a line each
_REPORTED = ("pooled.json", "report.html")  # what a report adds to a run, and can write again


def check_output(out: Path, overwrite: bool) -> None:
    if out.is_mount() or Path.cwd().is_relative_to(out.resolve()):  # neither can be renamed safely
        raise InputError(f"out={out} must be a folder of its own. Name a new one inside it.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    record = out / _RECORD
    if not record.is_file() or not _contents(out) <= {*record.read_text().splitlines(), *_REPORTED}:
        raise InputError(f"{out} holds files that this command did not write. Choose another out=.")
    if not overwrite:
        raise InputError(
            f"{out} exists. Choose another out=, or pass overwrite=true to replace it."
        )


@contextmanager
def output_folder(out: Path, overwrite: bool) -> Iterator[Path]:
    out = out.resolve()
    check_output(out, overwrite)
    try:
        with claim(out), staged(out) as scratch:
            yield scratch
            check_output(out, overwrite)
            (scratch / _RECORD).write_text("\n".join(sorted({*_contents(scratch), _RECORD})))
    except OSError as error:
        raise InputError(f"Cannot write {out} ({error.strerror}). Choose another out=.") from None
    finally:
        with suppress(OSError):
            lock_file(out).unlink()


def _contents(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
