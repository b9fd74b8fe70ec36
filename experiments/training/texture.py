"""Train the texture method on a fold's training and validation patients."""

import logging

from threadpoolctl import threadpool_limits

from datamodules.cohort.cohort import Cohort
from datamodules.cohort.folds import inner_folds
from datamodules.geometry.crops import lack_of_structure
from experiments.training.learner import SightedStudy, Trained, sighted_studies
from experiments.training.settings import TextureSettings
from lightning_modules.inference.protocols import Localizer
from lightning_modules.texture.method import Samples, by_view, region_of, sample
from lightning_modules.texture.patches import Preset
from lightning_modules.texture.search import Cases, fit_texture, search_texture

log = logging.getLogger(__name__)


def train_texture(texture: TextureSettings, cohort: Cohort, localizer: Localizer) -> Trained:
    known, preset = cohort.known(), texture.preset
    inner = inner_folds(known, texture.search.folds)
    with threadpool_limits(1, "blas"):  # on matrices this small, threads only wait for each other
        studies = sighted_studies(cohort, known, localizer, texture.views)
        samples = {study.name: _samples(preset, study) for study in studies}
        rows = known[["study", "fractured"]].assign(inner=inner).groupby("study").first()
        rows = rows.loc[list(samples)]
        cases = Cases(list(samples.values()), rows.fractured.to_numpy(), rows.inner.to_numpy())
        spec = search_texture(
            cases, preset, dict.fromkeys(texture.maps), texture.signed, texture.search
        )
        method = fit_texture(spec, cases)
        held_out: list = [
            (fit_texture(spec, cases.without(fold)), held) for fold, held in known.groupby(inner)
        ]
    count = sum(not set(of_study).isdisjoint(method.views) for of_study in cases.samples)
    log.info(
        f"Texture: {count} studies in {', '.join(method.views)}. The inner folds chose the rule "
        f"'{spec.rule}' on {spec.classifier}."
    )
    return Trained(
        method, held_out, {"studies": count, "classifier": spec.classifier, "rule": spec.rule}
    )


def _samples(preset: Preset, study: SightedStudy) -> Samples:
    regions = {s: region_of(s, s.degrees_to_upright) for s in study.sightings}
    usable = [
        s for s, r in regions.items() if not (preset.objection(r) or lack_of_structure(r.box()[0]))
    ]
    return by_view(usable, [sample(preset, regions[sighting], study.side) for sighting in usable])
