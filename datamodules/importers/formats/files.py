"""What the readers of label files share."""

import json
from pathlib import Path
from typing import Any
from xml.etree import ElementTree


def image_name(file: Path, root: Path) -> str:
    """A label file is named after its image. The name inside it goes stale on a rename."""
    return file.relative_to(root).with_suffix("").as_posix()


def read_json(file: Path) -> Any:
    return json.loads(file.read_bytes())


def read_xml(file: Path, top: str) -> ElementTree.Element:
    document = ElementTree.parse(file).getroot()
    if document.tag != top:
        raise ValueError(f"it starts with <{document.tag}>, and not <{top}>")
    return document


def stated_size(width: Any, height: Any) -> tuple[float, float] | None:
    size = float(width or 0), float(height or 0)
    return size if all(size) else None
