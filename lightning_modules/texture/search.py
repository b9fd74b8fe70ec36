"""Training the texture method. Inner folds choose every setting, and refit the mean maps."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import sklearn
from sklearn.base import clone
from sklearn.model_selection import ParameterGrid

from datamodules.errors import InputError
from datamodules.images.image import View
from lightning_modules.evaluation.calibration import fit_platt
from lightning_modules.evaluation.curves import Roc
from lightning_modules.evaluation.rules import combine, rule_names
from lightning_modules.evaluation.statistics import delong_test
from lightning_modules.texture.members import ESTIMATORS, Norm, stored_arrays
from lightning_modules.texture.method import Samples, TextureMethod, voter
from lightning_modules.texture.patches import Preset
from lightning_modules.texture.spec import MemberSpec, TextureSpec, Tuning

_CLEARLY = 0.01  # DeLong's p; this low, because the best of many is tested
_FIRST_CHOICE = "product", "Gini SVM"


@dataclass(frozen=True)
class Search:
    """Each list starts with the value that stands unless another is clearly better."""

    folds: int
    shrinkage: list[float]
    C: list[float]
    gamma: list[float]  # 1 is a kernel as wide as the mean distance between two cases
    degree: list[int]

    def __post_init__(self) -> None:
        lists: list[Any] = [self.shrinkage, self.C, self.gamma, self.degree]
        if self.folds < 2 or not all(lists) or min(map(min, lists)) <= 0 or max(self.shrinkage) > 1:
            raise ValueError("a search needs two folds, positive values, and a shrinkage up to 1")

    def candidates(self, classifier: str) -> ParameterGrid:
        settings = ESTIMATORS[classifier].get_params()
        if "shrinkage" in settings:
            return ParameterGrid({"shrinkage": self.shrinkage})
        width = "degree" if settings["kernel"] == "poly" else "gamma"
        return ParameterGrid({"C": self.C, width: getattr(self, width)})


class Cases(NamedTuple):
    """By study."""

    samples: list[Samples]
    fractured: np.ndarray
    inner_fold: np.ndarray

    def without(self, inner_fold: int) -> "Cases":
        kept = np.flatnonzero(self.inner_fold != inner_fold)
        return Cases([self.samples[at] for at in kept], self.fractured[kept], self.inner_fold[kept])


def search_texture(
    cases: Cases, preset: Preset, kinds: Iterable[str], signed: bool, search: Search
) -> TextureSpec:
    specs = []
    cast: dict[str, dict[str, list[np.ndarray]]] = defaultdict(lambda: defaultdict(list))
    sides = ["L", "R"] if preset.sides == "separate" else ["L"]
    with sklearn.config_context(assume_finite=True, skip_parameter_validation=True):
        for view, side, kind in product(_trainable_views(cases, sides, search.folds), sides, kinds):
            spec, held_out = _tune_member(cases, view, side, kind, signed, search)
            specs.append(spec)
            for name, probabilities in held_out.items():
                cast[name][voter(spec)].append(probabilities)
    votes = {
        name: {key: np.ma.masked_invalid(p).mean(axis=0).filled(np.nan) for key, p in of.items()}
        for name, of in cast.items()
    }
    tables = {name: np.column_stack(list(by_voter.values())) for name, by_voter in votes.items()}
    judged = ~np.isnan(next(iter(tables.values()))).all(axis=1)
    prior, labels = float(cases.fractured[judged].mean()), cases.fractured[judged]
    pairs = [_FIRST_CHOICE, *product(rule_names(len(specs) // len(sides)), tables)]
    trials = [((rule, name), combine(rule, tables[name][judged], prior)) for rule, name in pairs]
    (rule, name), _ = _choose(trials, labels)
    return TextureSpec(preset, signed, specs, prior, name, rule)


def fit_texture(spec: TextureSpec, cases: Cases) -> TextureMethod:
    """The healthy means and the classifiers, with settings that are chosen already."""
    arrays: dict[str, np.ndarray] = {}
    for member in spec.members:
        study_of_row, maps = _rows(cases, member.view, member.side, member.kind)
        labels = cases.fractured[study_of_row]
        norm = Norm.fit(member.kind, spec.signed, maps, labels)
        fitted = {
            name: clone(ESTIMATORS[name])
            .set_params(**tuning.settings)
            .fit(norm.features(maps), labels)
            for name, tuning in member.classifiers.items()
        }
        arrays |= stored_arrays(member, norm, fitted)
    return TextureMethod(spec, arrays)


def _rows(cases: Cases, view: View, side: str, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """Each map of that kind, after the number of its study."""
    rows = [
        (study, sample.maps[kind])
        for study, samples in enumerate(cases.samples)
        for sample in samples.get(view, [])
        if sample.side == side
    ]
    studies, maps = zip(*rows, strict=True)
    return np.array(studies), np.array(maps)


def _choose[Choice](
    trials: list[tuple[Choice, np.ndarray]], labels: np.ndarray
) -> tuple[Choice, np.ndarray]:
    """The first, unless the best AUC beats it beyond noise: few cases favour a lucky one."""
    best = max(trials, key=lambda trial: float(Roc(labels, trial[1]).area()))
    return best if delong_test(labels == 1, best[1], trials[0][1]) < _CLEARLY else trials[0]


def _trainable_views(cases: Cases, sides: list[str], folds: int) -> list[View]:
    """Every inner fold needs both classes. A further view that is too rare is left out."""

    def shortfall(view: View) -> str:
        for side, (label, name) in product(sides, enumerate(["healthy", "fractured"])):
            has = [any(s.side == side for s in samples.get(view, [])) for samples in cases.samples]
            of_class = cases.inner_fold[np.array(has, bool) & (cases.fractured == label)]
            if len(of_class) < folds or len(of_class) - np.bincount(of_class).max() < 2:
                where = f" of side {side}" if len(sides) > 1 else ""
                return f"{len(of_class)} {name} studies{where} with a usable {view} view"
        return ""

    present = [view for view in View if any(view in samples for samples in cases.samples)]
    if shortage := shortfall(present[0] if present else View.AP):
        raise InputError(
            f"The texture method has {shortage} to train on, too few for {folds} inner folds. "
            "Add studies, or lower texture.search.folds."
        )
    return [view for view in present if not shortfall(view)]


def _tune_member(
    cases: Cases, view: View, side: str, kind: str, signed: bool, search: Search
) -> tuple[MemberSpec, dict[str, np.ndarray]]:
    """Its settings, and by classifier each study's out-of-fold probability or NaN."""
    study_of_row, maps = _rows(cases, view, side, kind)
    labels, folds = cases.fractured[study_of_row], cases.inner_fold[study_of_row]
    studies, place = np.unique(study_of_row, return_inverse=True)
    splits = [
        (held, Norm.fit(kind, signed, maps[~held], labels[~held]).features(maps))
        for held in (folds == fold for fold in np.unique(folds))
    ]

    def out_of_fold(estimator: Any) -> np.ndarray:
        scores = np.zeros(len(maps))
        for held, features in splits:
            estimator.fit(features[~held], labels[~held])
            scores[held] = estimator.decision_function(features[held])
        return np.bincount(place, scores) / np.bincount(place)

    truth, tunings, held_out = cases.fractured[studies], {}, {}
    for name, template in ESTIMATORS.items():
        tried = [(s, out_of_fold(clone(template).set_params(**s))) for s in search.candidates(name)]
        settings, scores = _choose(tried, truth)
        tunings[name] = Tuning(settings, fit_platt(scores, truth))
        held_out[name] = np.full(len(cases.samples), np.nan)
        held_out[name][studies] = tunings[name].calibration.of_score(scores)
    return MemberSpec(view, side, kind, tunings), held_out
