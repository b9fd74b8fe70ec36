"""Views that no tag or name gives: from the user's rules, or from the wrist finder."""

import re
from collections.abc import Callable, Mapping

from datamodules.cohort.spellings import text_key
from datamodules.images.image import Image, View
from datamodules.images.parallel import map_in_threads
from datamodules.images.radiograph import read_image
from datamodules.importers.draft import Draft
from datamodules.importers.sheet_columns import view_or_skip

FindView = Callable[[Image], View | None]


def apply_view_rules(rules: Mapping[str, str], draft: Draft) -> None:
    """A rule fits a whole description or the end of a path, with * for any text. The last wins."""
    for pattern, cell in rules.items():
        try:
            view = view_or_skip(cell)
        except ValueError as error:
            draft.errors.append(f"views=: {cell!r} is no view. {error}, or skip.")
            continue
        rule = "(.*)".join(map(re.escape, pattern.removeprefix("./").split("*")))
        fitted = False
        for image in draft.files:
            in_path = re.fullmatch(f"(?:(.*)/)?{rule}", image.name, re.I)
            if in_path or re.fullmatch(text_key(rule), text_key(image.tags.description)):
                fitted = True
                image.state_view(view)
            if in_path and not image.visit:  # what the rule leaves open names the visit
                rest = "/".join(filter(None, in_path.groups()))
                image.visit = image.own_visit = image.named_after = rest.strip("-_. /")
        if not fitted:
            draft.errors.append(f"views=: {pattern!r} fits no description and no path. Correct it.")


def find_missing_views(draft: Draft, find_view: FindView) -> None:
    """Where clues disagree, the user decides."""
    viewless = [
        image
        for image in draft.files
        if not (image.view or image.views_disagree or image.left_out or image.error)
    ]
    views = map_in_threads(lambda i: find_view(read_image(i.file)), viewless, "Finding views")
    for image, view in zip(viewless, views, strict=True):
        if view is not None:
            image.view, image.view_is_found = view.value, True
