"""The two classifiers that scikit-learn lacks."""

from typing import Any, Self

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight
from sklearn.utils.multiclass import check_classification_targets, type_of_target
from sklearn.utils.validation import check_is_fitted, validate_data


class GaussianBayes(ClassifierMixin, BaseEstimator):
    """A Gaussian for each class, with the classes' priors.

    Each covariance shrinks towards one sphere for all classes. scikit-learn's QDA gives each class
    a sphere of its own, whose size alone decides in hundreds of dimensions.
    """

    def __init__(self, shrinkage: float = 0.5) -> None:
        self.shrinkage = shrinkage

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64, ensure_min_samples=2)
        check_classification_targets(y)
        if not 0 < self.shrinkage <= 1:
            raise ValueError("shrinkage must be above 0 and at most 1")
        self.classes_, labels, counts = np.unique(y, return_inverse=True, return_counts=True)
        self.means_ = np.array([X[labels == label].mean(axis=0) for label in range(len(counts))])
        residuals = X - self.means_[labels]
        sphere = max(np.mean(residuals**2), 1e-12) * np.eye(X.shape[1])
        groups = [residuals[labels == label] for label in range(len(counts))]
        own = [group.T @ group / len(group) for group in groups]
        shrunk = [(1 - self.shrinkage) * matrix + self.shrinkage * sphere for matrix in own]
        self.factors_ = np.array([cholesky(matrix, lower=True) for matrix in shrunk])
        self.priors_ = counts / counts.sum()
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        """For two classes, the log odds of the second."""
        joint = self._log_joint(X)
        return joint[:, 1] - joint[:, 0] if joint.shape[1] == 2 else joint

    def predict_proba(self, X: Any) -> np.ndarray:
        return softmax(self._log_joint(X), axis=1)

    def predict(self, X: Any) -> np.ndarray:
        best = self._log_joint(X).argmax(axis=1)
        return self.classes_[best]

    def _log_joint(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        X = validate_data(self, X, dtype=np.float64, reset=False)
        columns = [
            np.log(prior)
            - np.log(np.diag(factor)).sum()
            - (solve_triangular(factor, (X - mean).T, lower=True) ** 2).sum(axis=0) / 2
            for mean, factor, prior in zip(self.means_, self.factors_, self.priors_, strict=True)
        ]
        return np.column_stack(columns)


class GiniSVM(ClassifierMixin, BaseEstimator):
    """Chakrabartty and Cauwenberghs (JMLR 8, 2007), for two classes and a Gini weight of 1.

    Its dual is an ordinary SVM's on K + diag(1/C) with the bounds 2C, which libsvm solves.
    """

    def __init__(
        self,
        C: float = 1.0,
        kernel: str = "rbf",
        gamma: float | None = None,
        degree: int = 2,
        class_weight: str | dict | None = None,
        tol: float = 1e-6,
    ) -> None:
        self.C, self.kernel, self.gamma, self.degree = C, kernel, gamma, degree
        self.class_weight, self.tol = class_weight, tol

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        return tags

    def fit(self, X: Any, y: Any) -> Self:
        X, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        if type_of_target(y, input_name="y", raise_unknown=True) != "binary":
            raise ValueError("Only binary classification is supported.")
        self.classes_ = np.unique(y)
        weights = compute_sample_weight(self.class_weight, y)
        ridged = kernel_matrix(self, X, X) + np.diag(1 / (self.C * weights))
        machine = SVC(kernel="precomputed", C=2 * self.C, tol=self.tol).fit(ridged, y, weights)
        self.support_, self.support_vectors_ = machine.support_, X[machine.support_]
        self.dual_coef_, self.intercept_ = machine.dual_coef_, machine.intercept_
        return self

    def decision_function(self, X: Any) -> np.ndarray:
        check_is_fitted(self)
        return kernel_expansion(self, validate_data(self, X, dtype=np.float64, reset=False))

    def predict_proba(self, X: Any) -> np.ndarray:
        second = np.clip((1 + self.decision_function(X)) / 2, 0, 1)
        return np.column_stack([1 - second, second])

    def predict(self, X: Any) -> np.ndarray:
        is_second = self.decision_function(X) > 0
        return self.classes_[is_second.astype(int)]


def kernel_matrix(machine: Any, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    settings = {"gamma": machine.gamma, "degree": machine.degree, "coef0": 1}
    return pairwise_kernels(first, second, machine.kernel, filter_params=True, **settings)


def kernel_expansion(machine: Any, X: np.ndarray) -> np.ndarray:
    """The decision value of any two-class SVM, from its public attributes alone."""
    kernel = kernel_matrix(machine, X, machine.support_vectors_)
    return kernel @ machine.dual_coef_[0] + machine.intercept_[0]
