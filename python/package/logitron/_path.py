"""The lasso's path on arrays."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from . import _logitron
from ._arrays import Fits, Floats, Rows, coded
from ._errors import DataError, SettingError
from ._jobs import run
from ._reports import Proof


@dataclass(frozen=True, eq=False)
class LassoPath:
    """A model for each penalty, from the strongest down. With two classes it has one score, for the second."""

    classes: NDArray[Any]
    l1: Floats
    l2: Floats
    coefficients: Floats
    """By penalty, score and feature."""
    intercepts: Floats
    """By penalty and score."""
    proofs: list[Proof]


def lasso_path(
    X: Any,
    y: ArrayLike,
    *,
    l1: ArrayLike | None = None,
    l1_ratio: float = 1.0,
    points: int | None = None,
    max_non_zero: int | None = None,
    groups: Iterable[Iterable[int]] | None = None,
    weights: ArrayLike | None = None,
    standardize: bool = False,
    intercept: bool = True,
    tolerance: float | None = None,
    progress: bool = False,
) -> LassoPath:
    """Fits a logistic or softmax regression to a dense or sparse matrix, at each of many penalties on the mean loss.

    They are the falling values of `l1`, or else some `points` from the least that keeps no column. An `l1_ratio` below 1 makes
    those an elastic net's. The columns in each of the `groups` are kept or dropped together. `standardize` takes the columns'
    units out of the penalty, and leaves the coefficients in them.
    """
    if l1 is not None and l1_ratio != 1:
        raise SettingError("`l1_ratio` is for an automatic grid: leave it out, or `l1`")
    labels = np.asarray(y)
    if labels.ndim != 1 or any_missing(labels):
        raise DataError("y has to have one label for each row, and none that is missing")
    codes, known = coded(labels)
    task = {
        "l1": None if l1 is None else np.ravel(l1).tolist(),
        "l1_ratio": l1_ratio,
        "points": points,
        "max_non_zero": max_non_zero,
        "groups": None if groups is None else [list(group) for group in groups],
        "standardize": standardize,
        "intercept": intercept,
        "tolerance": tolerance,
    }
    fits = Fits.of(*run(_logitron.path_of_arrays, Rows(X, codes, weights), task, progress=progress))
    l1s, l2s = np.array(fits.penalties).T
    return LassoPath(fits.classes(labels, known), l1s, l2s, fits.coefficients, fits.intercepts, fits.proofs)


def any_missing(labels: NDArray[Any]) -> bool:
    if labels.dtype.kind == "O":
        return any(label is None or isinstance(label, float) and np.isnan(label) for label in labels)
    return labels.dtype.kind == "f" and bool(np.isnan(labels).any())
