"""What a labelling tool's classes, tags and attributes mean."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache

from datamodules.cohort.spellings import text_key
from datamodules.importers.shapes import Remark

_TRUE, _FALSE = {"true", "yes", "y", "1", "present"}, {"false", "no", "n", "0", "absent"}


class Kind(Enum):
    BONE = auto()
    FRACTURE = auto()
    HEALTHY = auto()
    IGNORED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Classes:
    """The tool's names for each kind of mark. Letter case and underscores do not count."""

    bone: list[str]
    fracture: list[str]
    ignore: list[str]
    healthy: list[str] = field(default_factory=list)
    unmarked_is_healthy: bool = False  # the user says that every listed image was looked at

    def kind_of(self, label: str) -> Kind:
        for kind, names in [
            (Kind.IGNORED, self.ignore),
            (Kind.FRACTURE, self.fracture),
            (Kind.BONE, self.bone),
            (Kind.HEALTHY, self.healthy),
        ]:
            if _plain(label) in map(_plain, names):
                return kind
        return Kind.UNKNOWN

    def finding_in(self, remark: Remark) -> Kind:
        """FRACTURE, HEALTHY, IGNORED or UNKNOWN, for `fractured: yes` and `state: normal` alike."""
        name, value = self.kind_of(remark.name), _plain(remark.value)
        if name is Kind.IGNORED or value in ("", "undefined"):
            return Kind.IGNORED
        if value in _TRUE:
            return name if name in (Kind.FRACTURE, Kind.HEALTHY) else Kind.UNKNOWN
        if value in _FALSE:  # an unticked box is also what nobody has looked at
            return Kind.IGNORED if name is Kind.FRACTURE else Kind.UNKNOWN
        kind = self.kind_of(value)
        return Kind.UNKNOWN if kind is Kind.BONE else kind

    def denies_fracture(self, remark: Remark) -> bool:
        unticked = self.kind_of(remark.name) is Kind.FRACTURE and _plain(remark.value) in _FALSE
        return unticked or self.finding_in(remark) is Kind.HEALTHY


@lru_cache(1024)
def _plain(label: str) -> str:
    return text_key(re.sub("[-_]", " ", str(label)))
