"""Whether two runs compute the same thing."""

from collections.abc import Iterator
from typing import Any

from datamodules.errors import InputError
from experiments.results.folder import FoldResult

# Where and how a run happens, as against what it computes. The cohort counts by its hash.
_INCIDENTAL = (
    "data",
    "phantom",
    "out",
    "sweep_folder",
    "overwrite",
    "ablation",
    "wandb",
    "trainer.accelerator",
    "trainer.workers",
    "trainer.devices",
    "trainer.checkpoint_seconds",
)
# What a result that was stored before these settings existed has for them.
_IMPLIED = {"stage2.crop.upright": False, "stage2.architecture.levels": 3, "stage2.networks": 1}


def essential(config: dict[str, Any]) -> dict[str, Any]:
    """The settings that a result depends on, by their dotted names."""
    return (_IMPLIED if config.get("stage2") else {}) | {
        key: value
        for key, value in _flat(config)
        if key not in _INCIDENTAL and key.partition(".")[0] not in _INCIDENTAL
    }


def differences(result: FoldResult, config: dict[str, Any], cohort_hash: str) -> list[str]:
    """How a run with `config` on that cohort would differ from a finished one."""
    old, new = essential(result.config), essential(config)
    changed = [
        f"{key}: {old.get(key)} → {new.get(key)}"
        for key in sorted({*old, *new})
        if old.get(key) != new.get(key)
    ]
    return changed + ["the cohort's contents"] * (result.metrics["cohort_hash"] != cohort_hash)


def check_alike(results: list[FoldResult]) -> None:
    first = results[0]
    for result in results:
        config = {**result.config, "fold": first.fold}
        changed = differences(first, config, result.metrics["cohort_hash"])
        changed += ["the release that made them"] * (result.format_version != first.format_version)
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
