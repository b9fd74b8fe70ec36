"""What a user should know of a draft before training on it."""

from typing import NamedTuple

from datamodules.cohort.checks import study_errors
from datamodules.cohort.folds import assign_folds, split_errors
from datamodules.importers.draft import Draft, grouped_by
from datamodules.importers.writer import UNDECIDED

COPIES = "The same image under several patients"
OUTSIDE = "Fractures outside their bone"
UNBOXED = "Fractured studies with no fracture box"


class Review(NamedTuple):
    folds: dict[str, float]  # of each labelled study, as a run will split them
    findings: dict[str, list[str]]
    notes: list[str]
    obstacles: list[str]  # what would stop a run


def review(draft: Draft) -> Review:
    images = draft.images()
    images.index += 2  # the rows of images.csv
    images = images.assign(fold=images.get("fold")).dropna(subset="fractured")
    images = images.astype({"fold": float, "fractured": float})
    findings = _findings(draft)
    notes = _notes(draft) + [
        f"{title}: {len(found)}." for title, found in findings.items() if found
    ]
    if images.empty:
        obstacle = "No study has a label. Give labels=, or a sheet with a column fractured."
        return Review({}, findings, notes, [obstacle])

    folds = assign_folds(images)
    fingerprints = {image.name: image.fingerprint for image in draft.files}
    obstacles = list(study_errors(images))
    unfit = (
        list(split_errors(images, int(fold), fingerprints))
        for fold in sorted(folds.dropna().unique())
    )
    obstacles += next(filter(None, unfit), [])
    return Review(dict(zip(images.study, folds, strict=True)), findings, notes, obstacles)


def _findings(draft: Draft) -> dict[str, list[str]]:
    kept = draft.kept
    return {
        COPIES: [
            ", ".join(f"{image.name} (patient {image.patient})" for image in same)
            for _, same in grouped_by("fingerprint", kept)
            if len({image.patient for image in same}) > 1
        ],
        OUTSIDE: [image.name for image in kept if not all(map(image.in_bone, image.fractures))],
        UNBOXED: [
            name
            for name, study in grouped_by("study", kept)
            if study[0].fractured and not any(image.fractures for image in study)
        ],
    }


def _notes(draft: Draft) -> list[str]:
    notes = list(draft.notes)
    if count := sum(image.undecided for image in draft.files):
        notes.append(
            f"Images whose view, side or study is undecided: {count}. "
            f"Fill in {UNDECIDED}, or give rules with views=, and run the command again."
        )
    kept = draft.kept
    if count := sum(image.view_is_found for image in kept):
        notes.append(f"Views that the wrist finder gave: {count}. Check them on the page.")
    if count := sum(image.tagged_side not in ("", image.side) for image in kept):
        notes.append(f"Images whose side in the sheet overrules another in their tags: {count}.")
    if count := sum(image.tags.raw for image in kept):
        notes.append(f"Images tagged FOR PROCESSING, with no processed twin: {count}.")
    if count := len(kept) - len({image.original_name or image.name for image in kept}):
        notes.append(
            f"Images that had another's name before a tool renamed them: {count}. They count as "
            "repeats: if they are of other patients, give a sheet with path, study and patient."
        )
    views = [{image.view for image in study} for _, study in grouped_by("study", kept)]
    if len({image.view for image in kept}) > 1 and 2 * sum(len(v) == 1 for v in views) > len(views):
        notes.append(
            "Most studies have one view only. If the views did not pair, give a sheet with the "
            "columns path, study and patient."
        )
    if count := sum(image.proposed for image in kept):
        notes.append(
            f"Images whose boxes have scores, so that they are a model's, unchecked: {count}. "
            "They call no study healthy."
        )
    if kept and all(image.bone is None for image in kept):
        notes.append("No bone boxes: a run takes each wrist as the bone (localizer=wrist).")
    if count := len({image.study for image in draft.kept if image.fractured is None}):
        notes.append(f"Studies with no label: {count}. They are not healthy: runs leave them out.")
    return notes
