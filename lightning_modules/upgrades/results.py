"""Results in formats 1 and 2, as format 3. Their stored numbers stay as they are."""

from typing import Any

_RELEASES = {1: "0.1.0", 2: "0.2.0 or 0.3.0"}


def upgrade_result(
    version: int, config: dict[str, Any], metrics: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Any]]:
    if version not in _RELEASES:
        return config, metrics
    config = {"ablation": None, "sweep_folder": "", "sensitivity": None, **config, "finder": "none"}
    if stage2 := config.get("stage2"):
        networks = stage2.get("networks", 1)
        config["stage2"] = {
            **stage2,
            "crop": {"upright": False, **stage2["crop"]},
            "architecture": {"levels": 3, "head": "paper", **stage2["architecture"]},
            "networks": networks,
            "inner_folds": networks if networks > 1 else 0,
            "builtin": False,
            "mirror": False,
        }
    added = {"version": _RELEASES[version], "tested": True}
    return config, {**metrics, **added}
