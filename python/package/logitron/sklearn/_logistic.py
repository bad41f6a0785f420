"""The stand-in for `LogisticRegression`."""

import warnings
from typing import Any, Self

import numpy as np
from sklearn import linear_model

from .._arrays import Floats
from .._reports import Proof
from ._objective import Objective, named_penalty, pass_over_callbacks, warn_of_change


class LogisticRegression(linear_model.LogisticRegression):  # type: ignore[misc]
    """scikit-learn's `LogisticRegression`, fitted to its optimum by logitron. `proof_` says how near that is.

    Every `solver` takes every penalty, and gives the same fit, except that "liblinear" penalises the intercept as it does there.
    `dual` and `random_state` only choose a way to that optimum, so they change nothing. `verbose` shows a progress bar.
    """

    proof_: Proof
    set_callbacks = pass_over_callbacks

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fits the model to a dense or sparse matrix. One that stops short gives a `ConvergenceWarning` with the cause."""
        self._validate_params()
        C, l1_ratio = self._penalty()
        objective = Objective(self, X, y, sample_weight, [np.float64] if self.solver == "liblinear" else [np.float64, np.float32])
        fits = objective.fit([C], l1_ratio, start=self._start(objective))
        self.classes_ = fits.classes(objective.y, objective.classes)
        self.coef_ = fits.coefficients[0].astype(objective.X.dtype, copy=False)
        self.intercept_ = fits.intercepts[0].astype(objective.X.dtype)
        self.proof_ = fits.proofs[0]
        self.n_iter_ = np.array([self.proof_.iterations], dtype=np.int32)
        return self

    def _penalty(self) -> tuple[float, float]:
        """C and the share of L1."""
        penalty = named_penalty(self)
        if getattr(self, "n_jobs", None) is not None:
            warn_of_change("'n_jobs' has no effect since 1.8 of scikit-learn: limit the threads with threadpoolctl")
        if penalty == "deprecated":
            if self.l1_ratio is None:
                warn_of_change("'l1_ratio=None' was deprecated in version 1.8 of scikit-learn: set it to 0")
            return self.C, self.l1_ratio or 0.0
        if penalty is None:
            if self.C != 1:
                warnings.warn("Setting penalty=None will ignore the C and l1_ratio parameters", stacklevel=3)
            return np.inf, 0.0
        if penalty == "elasticnet":
            if self.l1_ratio is None:
                raise ValueError("l1_ratio must be specified when penalty is elasticnet.")
            return self.C, self.l1_ratio
        l1_ratio = float(penalty == "l1")
        if self.l1_ratio not in (l1_ratio, None):
            rule = f"l1_ratio parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty})"
            warnings.warn(f"Inconsistent values: penalty={penalty} with l1_ratio={self.l1_ratio}. The {rule}", stacklevel=3)
        return self.C, l1_ratio

    def _start(self, objective: Objective) -> tuple[Floats, Floats] | None:
        if not (self.warm_start and hasattr(self, "coef_")):
            return None
        coefficients = np.atleast_2d(self.coef_.toarray() if hasattr(self.coef_, "toarray") else self.coef_)
        classes = len(objective.list_classes())
        shape = (classes if classes > 2 else 1, objective.X.shape[1])
        if coefficients.shape != shape:
            raise ValueError(f"a warm start needs `coef_` of shape {shape}, but it has {coefficients.shape}")
        return coefficients, np.broadcast_to(getattr(self, "intercept_", 0.0), shape[:1])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.array_api_support = False
        return tags
