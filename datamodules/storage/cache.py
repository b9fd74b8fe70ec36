"""Arrays on disk, so that neither memory nor decoding grows with the cohort."""

import hashlib
import json
import secrets
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from datamodules.errors import InputError

Entry = tuple[Any, dict[str, np.ndarray]]  # plain data, and arrays


def cached(folder: Path | None, key: Any, make: Callable[[], Entry], arrays: bool = True) -> Entry:
    """What `make` gave for this key. An entry that is damaged is made again."""
    if folder is None:
        return make()
    name = hashlib.sha256(json.dumps(key).encode()).hexdigest()[:32]
    file = folder / name[:2] / f"{name}.safetensors"
    with suppress(OSError, SafetensorError), safe_open(file, "numpy") as stored:
        names = stored.keys() if arrays else []
        return json.loads(stored.metadata()["facts"]), {n: stored.get_tensor(n) for n in names}
    facts, made = make()
    scratch = file.with_suffix(f".{secrets.token_hex(4)}")  # another job may write the same entry
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        contiguous = {name: np.ascontiguousarray(array) for name, array in made.items()}
        scratch.write_bytes(save(contiguous, {"facts": json.dumps(facts)}))
        scratch.replace(file)
    except OSError as error:
        with suppress(OSError):
            scratch.unlink()
        raise CacheError(
            f"Cannot write in {folder} ({error.strerror}). Make room, or choose another out=."
        ) from None
    return facts, made


class CacheError(InputError):
    """No image is to blame."""


class Shelved(NamedTuple):
    """An array in a file. It is small to pickle, and holds no file open."""

    file: Path
    offset: int
    shape: tuple[int, ...]
    dtype: str

    @classmethod
    def append(cls, file: Path, array: np.ndarray) -> "Shelved":
        with file.open("ab") as shelf:
            offset = shelf.tell()
            shelf.write(array.tobytes())
        return cls(file, offset, array.shape, array.dtype.str)

    def read(self) -> np.ndarray:
        count = int(np.prod(self.shape))
        return np.fromfile(self.file, self.dtype, count, offset=self.offset).reshape(self.shape)
