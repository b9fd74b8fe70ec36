"""One map of one view and side: its healthy mean and its classifiers, kept as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import numpy as np
from sklearn.svm import SVC

from lightning_modules.texture.estimators import GaussianBayes, GiniSVM, kernel_expansion
from lightning_modules.texture.maps import MAPS
from lightning_modules.texture.spec import MemberSpec

BAYES = "Bayes"
_BAYES_ARRAYS = ("means_", "factors_", "priors_")
_MACHINE_ARRAYS = ("support_vectors_", "dual_coef_", "intercept_")
# Fractures are few, so "balanced" gives them the larger C.
ESTIMATORS: dict[str, Any] = {
    BAYES: GaussianBayes(),
    "Platt SVM": SVC(class_weight="balanced"),
    "Gini SVM": GiniSVM(class_weight="balanced", tol=1e-3),
    "Gini SVM, polynomial": GiniSVM(kernel="poly", gamma=1, class_weight="balanced", tol=1e-3),
}


@dataclass(frozen=True)
class Norm:
    """What the healthy training cases look like in one map."""

    kind: str
    signed: bool
    mean: np.ndarray
    usual: np.ndarray  # the mean and the deviation of their difference maps
    scale: np.ndarray  # makes the mean squared distance between two cases 1

    @classmethod
    def fit(cls, kind: str, signed: bool, maps: np.ndarray, fractured: np.ndarray) -> "Norm":
        healthy = maps[fractured == 0]
        differences = MAPS[kind].difference(healthy, mean := healthy.mean(axis=0))
        usual = np.stack([differences.mean(axis=0), differences.std(axis=0) + 1e-6])
        spread = cls(kind, signed, mean, usual, np.ones(1)).features(maps).var(axis=0).sum()
        return cls(kind, signed, mean, usual, np.sqrt([2 * spread + 1e-12]))

    def features(self, maps: np.ndarray) -> np.ndarray:
        """Unsigned, a window says how far it is from the mean. Signed, it also says which way."""
        if self.signed:
            return (maps - self.mean).reshape(len(maps), -1) / self.scale
        differences = MAPS[self.kind].difference(maps, self.mean) - self.usual[0]
        return differences.reshape(len(maps), -1) / self.scale

    def disturbance(self, one_map: np.ndarray) -> np.ndarray:
        """The difference map, in deviations of the healthy cases'."""
        return (MAPS[self.kind].difference(one_map, self.mean) - self.usual[0]) / self.usual[1]


def stored_arrays(spec: MemberSpec, norm: Norm, fitted: Mapping[str, Any]) -> dict[str, np.ndarray]:
    arrays = {name: getattr(norm, name) for name in ("mean", "usual", "scale")}
    for name, estimator in fitted.items():
        arrays |= {f"{name}.{part}": getattr(estimator, part) for part in _parts(name)}
    return {f"{spec.key}.{name}": np.ascontiguousarray(array) for name, array in arrays.items()}


class Member:
    def __init__(self, spec: MemberSpec, signed: bool, arrays: Mapping[str, np.ndarray]) -> None:
        self.spec = spec
        learnt = (arrays[f"{spec.key}.{name}"] for name in ("mean", "usual", "scale"))
        self.norm = Norm(spec.kind, signed, *learnt)
        self._learnt = {
            name: {part: arrays[f"{spec.key}.{name}.{part}"] for part in _parts(name)}
            for name in spec.classifiers
        }

    def probabilities(self, maps: np.ndarray) -> dict[str, float]:
        """By classifier, for the maps of one bone: its repeats and mirror images."""
        features = self.norm.features(maps)
        return {
            name: float(tuning.calibration.of_score(self._decisions(name, features).mean()))
            for name, tuning in self.spec.classifiers.items()
        }

    def _decisions(self, name: str, features: np.ndarray) -> np.ndarray:
        if name == BAYES:
            return self._bayes.decision_function(features)
        settings = ESTIMATORS[name].get_params() | self.spec.classifiers[name].settings
        return kernel_expansion(SimpleNamespace(**settings, **self._learnt[name]), features)

    @cached_property
    def _bayes(self) -> GaussianBayes:
        bayes = GaussianBayes()
        for name, array in self._learnt[BAYES].items():
            setattr(bayes, name, array)
        return bayes


def _parts(classifier: str) -> tuple[str, ...]:
    return _BAYES_ARRAYS if classifier == BAYES else _MACHINE_ARRAYS
