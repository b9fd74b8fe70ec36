"""The trained model that `init=` starts from."""

from dataclasses import asdict

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import Part
from datamodules.errors import InputError
from experiments.results.models import find_model
from experiments.training.settings import RunSettings
from lightning_modules.inference.pipeline import Pipeline
from lightning_modules.stage2.method import NetworkClassifier


def initial_pipeline(settings: RunSettings, cohort: Cohort) -> tuple[Pipeline | None, frozenset]:
    """With the digests of the pictures that it has seen. An ensemble gives a member per fold."""
    if settings.init is None:
        return None, frozenset()
    model = find_model(settings.init)
    held_out = cohort.images.path[cohort.parts.isin([Part.VALIDATION, Part.TEST])]
    if seen := sum(model.has_seen(cohort.fingerprints[path]) for path in held_out):
        raise InputError(
            f"init={settings.init} has learnt from {seen} of this fold's validation and test "
            "pictures, so their figures would flatter. Fine-tune on another cohort."
        )
    pipeline = model.members[settings.fold % len(model.members)]
    if settings.stage2 is None or not isinstance(pipeline.classifier, NetworkClassifier):
        raise InputError("init= fine-tunes networks. The texture method trains anew in seconds.")
    theirs, ours = pipeline.classifier.spec.architecture, settings.stage2.architecture
    needed = [
        f"stage2.architecture.{name}={value}"
        for name, value in asdict(theirs).items()
        if value != getattr(ours, name)
    ]
    if (
        settings.stage1
        and pipeline.localizer
        and pipeline.localizer.spec.kind != settings.localizer
    ):
        needed.append(f"localizer={pipeline.localizer.spec.kind}")
    if needed:
        raise InputError(f"init={settings.init} is another network. Pass {' '.join(needed)}.")
    return pipeline, model.seen
