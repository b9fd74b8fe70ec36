"""Whether two runs compute the same thing: their typed settings, and their files' contents."""

import hashlib
import json
from collections.abc import Iterator
from typing import Any

from datamodules.errors import InputError
from experiments.results.folder import FoldResult

CONTENTS = "contents"  # the config's section with a hash for each setting that names a file
# Where and how a run happens, as against what it computes. The cohort counts by its hash.
_INCIDENTAL = (
    *("data", "phantom", "out", "sweep_folder", "overwrite", "test", "ablation", "wandb"),
    *("trainer.accelerator", "trainer.workers", "trainer.devices", "trainer.checkpoint_seconds"),
)
_FILES = ("init", "stage1.weights", "stage2.weights", "stage1.d2_config")


def essential(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that a result depends on, by their dotted names. A file's path is not one."""
    hashed = set(_FILES) & set(config.get(CONTENTS, ()))
    return {
        key: value
        for key, value in _flat(config)
        if key not in (*_INCIDENTAL, *hashed) and key.partition(".")[0] not in _INCIDENTAL
    }


def digest(causes: Any) -> str:
    return hashlib.sha256(json.dumps(causes, sort_keys=True).encode()).hexdigest()[:16]


def differences(result: FoldResult, config: dict[str, Any], cohort_hash: str) -> list[str]:
    """How a run with `config` on that cohort would differ from a finished one."""
    old, new = essential(result.config), essential(config)
    changed = [
        f"the contents of {key.removeprefix(f'{CONTENTS}.')}"
        if key.startswith(CONTENTS)
        else f"{key}: {old.get(key)} → {new.get(key)}"
        for key in sorted({*old, *new})
        if old.get(key) != new.get(key)
    ]
    if result.metrics["cohort_hash"] != cohort_hash:
        changed.append("the cohort's contents")
    return changed


def check_alike(results: list[FoldResult]) -> None:
    first = results[0]
    for result in results:
        config = {**result.config, "fold": first.fold}
        changed = differences(first, config, result.metrics["cohort_hash"])
        if result.metrics.get("version") != first.metrics.get("version"):
            changed = ["the release that made them"]
        if changed:
            raise InputError(
                f"Folds {first.fold} and {result.fold} differ in {'; '.join(changed)}. "
                "Only folds of one setting and one cohort can be pooled: run one of them again."
            )


def _flat(config: dict[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in config.items():
        if isinstance(value, dict):
            yield from _flat(value, f"{prefix}{key}.")
        else:
            yield f"{prefix}{key}", value
