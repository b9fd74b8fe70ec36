"""Which view a wrist is taken for: the stated one, or the finder's."""

from collections.abc import Collection
from typing import NamedTuple

from datamodules.geometry.wrist import Wrist
from datamodules.images.image import View

_FRONTAL = (View.AP, View.SCAPHOID)


class SettledView(NamedTuple):
    view: View | None
    note: str = ""
    contradicted: bool = False


def settle_view(
    stated: View | None, wrist: Wrist | None, trained_on: Collection[View]
) -> SettledView:
    if wrist is None:
        return SettledView(stated)
    if stated is None:
        # A model that reads every view loses little by a wrong guess.
        if wrist.view_is_sure or {View.AP, View.LA, View.OBL} <= set(trained_on):
            return SettledView(wrist.view, f"no view is stated, and the finder sees {wrist.view}")
        return SettledView(None)
    if contradicts(stated, wrist):
        return SettledView(wrist.view, f"it is stated as {stated}, but shows {wrist.view}", True)
    return SettledView(stated)


def contradicts(stated: View, wrist: Wrist) -> bool:
    """Only frontal against lateral: obliques shade into both."""
    views = {stated, wrist.view}
    return wrist.view_is_sure and View.LA in views and not views.isdisjoint(_FRONTAL)
