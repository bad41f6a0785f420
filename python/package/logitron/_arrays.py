"""NumPy's and SciPy's matrices on their way to the extension, and coefficients on their way back."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._errors import DataError
from ._reports import Proof

Floats = NDArray[np.floating[Any]]
Codes = NDArray[np.int64]


class Rows:
    """Labelled rows as the extension reads them. A matrix of `float64` or `float32` is not copied, in either order."""

    def __init__(self, x: Any, labels: Codes, weights: ArrayLike | None = None, chosen: NDArray[Any] | None = None) -> None:
        is_sparse = hasattr(x, "tocsr")
        if np.ma.is_masked(x):
            raise DataError("X has masked values: fill them in, or leave their rows out")
        x = x if is_sparse else np.asarray(x)
        if x.ndim != 2 or x.dtype.kind == "c":
            raise DataError("X has to be a matrix of real numbers, with a row for each sample")
        scalar = np.float32 if x.dtype == np.float32 else np.float64
        self.x = sparse_parts(x, scalar) if is_sparse else np.require(x, scalar, ["ALIGNED"])
        self.labels = packed(labels, np.int64)
        self.weights = None if weights is None else packed(weights, scalar)
        self.chosen = None if chosen is None else packed(chosen, np.uintp)
        if self.weights is not None and self.weights.ndim != 1:
            raise DataError("the weights have to be one number for each row")


def packed(values: ArrayLike, scalar: type | None) -> NDArray[Any]:
    """As a slice of that type, which it mostly is already."""
    return np.require(np.asarray(values), scalar, ["ALIGNED", "CONTIGUOUS"])


def sparse_parts(x: Any, scalar: type) -> tuple[bool, int, Codes, NDArray[np.uint32], Floats]:
    x = x if x.format in ("csr", "csc") else x.tocsr()
    offsets = packed(x.indptr, np.int64)
    # SciPy trusts them, and would read out of bounds.
    if offsets[0] != 0 or offsets[-1] > min(len(x.indices), len(x.data)) or (offsets[1:] < offsets[:-1]).any():
        raise DataError("the sparse matrix's `indptr` is not the running total of its entries")
    if not x.has_canonical_format:
        x = x.copy()
        x.sum_duplicates()
        offsets = packed(x.indptr, np.int64)
    indices = packed(x.indices[: offsets[-1]], None)
    if indices.dtype != np.int32:
        # The library refuses the last index, and so whatever was out of range.
        indices = indices.clip(-1, 2**32 - 1).astype(np.uint32)
    is_by_rows = x.format == "csr"
    return is_by_rows, x.shape[is_by_rows], offsets, indices.view(np.uint32), packed(x.data[: offsets[-1]], scalar)


def coded(y: NDArray[Any]) -> tuple[Codes, NDArray[Any] | None]:
    """Whole numbers stand for themselves, which spares a sort. Other labels become their places among the classes."""
    if np.can_cast(y.dtype, np.int64):
        return y.astype(np.int64, copy=False), None
    if y.dtype.kind == "f" and (np.abs(y) < 2**53).all() and (y == (codes := y.astype(np.int64))).all():
        return codes, None
    classes, places = np.unique(y, return_inverse=True)
    return places, classes


@dataclass
class Fits:
    """Some models, along the first axis. Each has a row of coefficients and an intercept for each score."""

    codes: Codes
    coefficients: Floats
    intercepts: Floats
    penalties: list[tuple[float, float]]
    proofs: list[Proof]
    causes: list[str]
    """Why some are no optimum."""

    @classmethod
    def of(cls, codes: list[int], coefficients: Floats, intercepts: Floats, notes: list[Any]) -> "Fits":
        intercepts = intercepts.reshape(len(notes), -1)
        return cls(
            np.array(codes),
            coefficients.reshape(len(notes), -1, intercepts.shape[1]).transpose(0, 2, 1),
            intercepts,
            [penalty for penalty, _, _ in notes],
            [Proof(**proof) for _, proof, _ in notes],
            [cause for _, _, cause in notes if cause],
        )

    def classes(self, y: NDArray[Any], known: NDArray[Any] | None) -> NDArray[Any]:
        """`known` is what `coded` gave for those labels."""
        return self.codes.astype(y.dtype) if known is None else known[self.codes]
