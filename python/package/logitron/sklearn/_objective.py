"""scikit-learn's objective, `C·Σ weight·loss + penalty`, as the library's: a mean loss with `l1` and `l2`."""

import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d, compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_sample_weight, validate_data

from .. import _logitron
from .._arrays import Codes, Fits, Floats, Rows, coded
from .._errors import DataError
from .._jobs import run

# The crate's own tolerances, and the least that it is asked to prove.
DOUBLE_GAP, SINGLE_GAP, LEAST_GAP = 1e-10, 1e-6, 1e-12

# On so few entries times scores, the last digits of the optimum cost about a millisecond.
POLISHED_ENTRIES = 2**18

# The share of the weight with which a class that has none stays in the model.
TRACE = 1e-12


class Objective:
    """An estimator's checked rows, and the fits of any of them."""

    def __init__(self, estimator: Any, X: Any, y: Any, sample_weight: Any, scalars: list[type]) -> None:
        if y is None:
            raise ValueError(f"{type(estimator).__name__} requires y to be passed, but the target y is None")
        self.estimator = estimator
        # The library looks for NaN and infinities as it reads the rows. Checking what needs no change would add half to a small fit.
        is_matrix = type(X) is np.ndarray or sparse.issparse(X) and X.format in ("csr", "csc")
        if is_matrix and X.ndim == 2 and X.dtype in scalars and all(X.shape):
            self.X = validate_data(estimator, X, skip_check_array=True)
        else:
            self.X = validate_data(estimator, X, accept_sparse=["csr", "csc"], dtype=scalars, ensure_all_finite=False)
        self.y = y if type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind in "biu" else column_or_1d(y, warn=True)
        check_consistent_length(self.X, self.y)
        if self.y.dtype.kind not in "biu":
            check_classification_targets(self.y)
        self.sample_weight = None if sample_weight is None else _check_sample_weight(sample_weight, self.X, dtype=np.float64)
        self.codes, self.classes = coded(self.y)
        self.weights = self.sample_weight
        if (self.codes == self.codes[0]).all():
            raise ValueError(f"a fit needs at least 2 classes, but the data contains only one class: {self.y[0]!r}")
        if estimator.solver == "liblinear" and len(self.list_classes()) > 2:
            raise ValueError(
                "The 'liblinear' solver does not support multiclass classification: choose another, or use OneVsRestClassifier"
            )
        if estimator.class_weight is not None:
            classes = self.list_classes()
            factors = compute_class_weight(estimator.class_weight, classes=classes, y=self.y, sample_weight=self.sample_weight)
            # Balancing gives a class without weight an infinite factor.
            self.weights = np.where(np.isinf(factors), 0, factors)[self.codes] * (1 if sample_weight is None else self.sample_weight)

    def list_classes(self) -> NDArray[Any]:
        """From now on, each code is a place among them."""
        if self.classes is None:
            self.classes, self.codes = np.unique(self.y, return_inverse=True)
        return self.classes

    def fit(
        self,
        Cs: Sequence[float],
        l1_ratio: float,
        rows: NDArray[Any] | None = None,
        start: tuple[Floats, Floats] | None = None,
        threads: int | None = None,
    ) -> Fits:
        """At each of some rising values of C. It warns of a fit that stops short, and keeps its last model."""
        estimator = self.estimator
        x, codes, weights, rows = self.with_every_class(rows)
        is_small = x.size <= POLISHED_ENTRIES and x.size * (len(np.unique(codes)) - 1) <= POLISHED_ENTRIES
        is_polished = is_small or estimator.tol**2 < LEAST_GAP and x.dtype == np.float64
        x = x.astype(np.float64, copy=False) if is_polished else x

        # LIBLINEAR's intercept is the coefficient of a constant column, and so has a penalty.
        has_column = estimator.solver == "liblinear" and estimator.fit_intercept
        if has_column:
            x = stacked(x, np.full((x.shape[0], 1), estimator.intercept_scaling), axis=1)
            start = None if start is None else (np.c_[start[0], start[1] / estimator.intercept_scaling], start[1])
        has_intercept = bool(estimator.fit_intercept and not has_column)

        total = len(codes if rows is None else rows) if weights is None else (weights if rows is None else weights[rows]).sum()
        task = {
            "penalties": [(l1_ratio / (C * total), (1 - l1_ratio) / (C * total)) for C in Cs],
            "intercept": has_intercept,
            # `tol` bounds a gradient, and the gap falls like the square of that.
            "tolerance": SINGLE_GAP if x.dtype == np.float32 else min(max(estimator.tol**2, LEAST_GAP), DOUBLE_GAP),
            "max_iterations": estimator.max_iter,
            "polish": bool(is_polished),
            "start": None if start is None else (start[0].ravel(order="F").tolist(), (start[1] * has_intercept).tolist()),
        }
        data = Rows(x, codes, weights, rows)
        try:
            fits = Fits.of(*run(_logitron.fit_arrays, data, task, progress=bool(estimator.verbose), most_threads=threads))
        except DataError:
            # For the message that scikit-learn's users know.
            assert_all_finite(x, input_name="X")
            raise
        for cause in fits.causes[:1]:
            warnings.warn(f"logitron failed to converge: {in_their_words(cause)}", ConvergenceWarning, stacklevel=3)
        if has_column:
            intercepts = fits.coefficients[..., -1] * estimator.intercept_scaling
            return replace(fits, coefficients=fits.coefficients[..., :-1], intercepts=intercepts)
        return fits

    def with_every_class(self, rows: NDArray[Any] | None) -> tuple[Any, Codes, Floats | None, NDArray[Any] | None]:
        """A class that the rows lack, or give no weight, gets a row of zeros with a trace of weight."""
        if rows is None and self.weights is None:
            return self.X, self.codes, None, None
        count = len(self.list_classes())
        chosen = slice(None) if rows is None else rows
        codes = self.codes[chosen]
        weights = np.ones(len(codes)) if self.weights is None else self.weights[chosen]
        if (weights < 0).any() or not weights.any():
            raise ValueError("Sample and class weights must not be negative, and must contain at least one non-zero number")
        absent = np.flatnonzero(np.bincount(codes, weights, count) == 0)
        if len(absent) == 0:
            return self.X, self.codes, self.weights, rows
        x = stacked(self.X[chosen], np.zeros((len(absent), self.X.shape[1])), axis=0)
        return x, np.r_[codes, absent], np.r_[weights, np.full(len(absent), TRACE * weights.sum())], None


def stacked(x: Any, more: Floats, axis: int) -> Any:
    more = more.astype(x.dtype)
    if sparse.issparse(x):
        return (sparse.hstack if axis else sparse.vstack)([x, sparse.csr_array(more)], format="csr")
    return np.concatenate([x, more], axis=axis)


def in_their_words(cause: str) -> str:
    if cause.startswith("no finite fit"):
        return f"{cause.partition('. ')[0]}. Set a finite `C`"
    return cause.partition(". ")[0].replace("`Auto`", "it") + ". Raise `max_iter`, or lower `C`"


def warn_of_change(message: str) -> None:
    warnings.warn(message, FutureWarning, stacklevel=4)


def named_penalty(estimator: Any) -> str | None:
    """That of the argument which scikit-learn is giving up, or "deprecated" if it is not set."""
    penalty: str | None = getattr(estimator, "penalty", "deprecated")
    if penalty != "deprecated":
        warn_of_change("'penalty' was deprecated in version 1.8 of scikit-learn: set the l1 ratio and C")
    return penalty


def pass_over_callbacks(estimator: Any, *callbacks: Any) -> Any:
    """As scikit-learn does for most of its solvers."""
    warnings.warn("logitron does not call scikit-learn's callbacks: set verbose=1 for a progress bar", stacklevel=2)
    return estimator
