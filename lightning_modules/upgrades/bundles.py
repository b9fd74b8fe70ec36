"""Bundles in formats 1 to 3, as format 4. They have no finder, and read whole images."""

import re
from typing import Any

from lightning_modules.inference.protocols import Tensors

_UNCHECKED = (
    "This model is in format 1: it does not refuse images that are out of distribution, and does "
    "not know its training images."
)


def upgrade_description(version: int, content: dict[str, Any]) -> dict[str, Any]:
    if version >= 4:
        return content
    if version == 1:  # one member, described at the top level
        card = {"synthetic": content["synthetic"], "notes": [_UNCHECKED]}
        content = {**content, "card": card, "members": [content]}
    members = [
        {"stage1": _stage1(m["stage1"]), "stage2": _stage2(m), "calibration": m.get("calibration")}
        for m in content["members"]
    ]
    return {**content, "members": members, "finder": "none"}


def upgrade_tensors(version: int, part: str, tensors: Tensors) -> Tensors:
    if version >= 4:
        return tensors
    if part == "stage1":
        return {name.removeprefix("detector."): array for name, array in tensors.items()}
    return {_stage2_name(name): array for name, array in tensors.items()}


def _stage2_name(name: str) -> str:
    found = re.fullmatch(r"(?:(\d+)\.)?network\.(.*)", name)
    if found is None:
        return name
    member, rest = found[1] or 0, found[2]
    rest = rest.removeprefix("study_") if rest.startswith("study_head.") else f"encoder.{rest}"
    return f"networks.{member}.{rest}"


def _stage1(spec: dict[str, Any] | None) -> Any:
    if spec is None:
        return "annotated"
    return {"mirror_check": False, "grid": 0, **spec, "framing": spec["picture_format"]}


def _stage2(member: dict[str, Any]) -> dict[str, Any]:
    spec, crop_format = member["stage2"], member["crop_format"]
    if "preset" in spec:  # the texture method
        return {**spec, "edge_pose": spec["preset"]["upright"]}
    window = crop_format.get("pose_window")
    return {
        "architecture": {"levels": 3, "head": "paper", **spec["architecture"]},
        "plan": {
            "crop_format": crop_format,
            "anchor_shapes": spec["anchors"]["shapes"],
            "anchor_angles": spec["anchors"]["angles"],
            "views": sorted(set(member["views"])),
            "boxes": spec["boxes"],
        },
        "selection": spec["selector"],
        "upright": window is not None,
        "rescoring": spec["rescoring"],
        "networks": member.get("networks", 1),
        "edge_pose_window": window,
    }
