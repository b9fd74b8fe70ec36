"""An output folder that appears whole, and replaces only what the same command wrote."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from datamodules.atomic import claim, staged
from datamodules.errors import InputError

_RECORD = ".written"  # the names that the command wrote, a line each


def check_output(out: Path, overwrite: bool) -> None:
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    record = out / _RECORD
    if not record.is_file() or not _contents(out) <= set(record.read_text().splitlines()):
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


def _contents(folder: Path) -> set[str]:
    return {path.relative_to(folder).as_posix() for path in folder.rglob("*")}
