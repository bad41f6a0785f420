"""Judge the fits of stress.rs, one JSON object to a line, with a slow solver and a linear program.

Prints each problem that is not plainly right and then the counts. Exits with 1 if an answer was wrong.
"""

import json
import sys
from collections import Counter
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import linprog

Array = NDArray[Any]
GAP = 1e-8


class Problem:
    """The objective in extended precision, on median-centred columns and a column of ones."""

    def __init__(self, case: dict[str, Any]) -> None:
        kept = np.array(case["weights"]) > 0
        x = np.array(case["x"], np.longdouble)[kept]
        self.centre = np.sort(x, axis=0)[len(x) // 2]
        self.x = np.c_[x - self.centre, np.ones(len(x))]
        self.y = np.array(case["y"])[kept]
        weights = np.array(case["weights"], np.longdouble)[kept]
        self.weights = weights / weights.sum()
        self.classes = int(self.y.max()) + 1
        self.outputs = 1 if self.classes == 2 else self.classes
        penalised = np.r_[np.ones(x.shape[1]), 0.0]
        self.l1, self.l2 = case["l1"] * penalised, case["l2"] * penalised

    def point(self, answer: dict[str, Any]) -> Array:
        w = np.array(answer["coefficients"], np.longdouble)
        return np.array(np.c_[w, np.array(answer["intercepts"]) + w @ self.centre])

    def logs(self, w: Array) -> Array:
        scores = self.x @ w.T
        scores = np.c_[0 * scores, scores] if self.outputs == 1 else scores
        scores -= scores.max(axis=1, keepdims=True)
        return np.array(scores - np.log1p(np.sort(np.exp(scores), axis=1)[:, :-1].sum(axis=1, keepdims=True)))

    def value(self, w: Array, rounding: Array | float = 0.0) -> Any:
        """`rounding` is the width over which the kink of |w| is smoothed."""
        loss = -self.weights @ self.logs(w)[np.arange(len(self.y)), self.y]
        return loss + (self.l1 * np.hypot(w, rounding) + self.l2 / 2 * w * w).sum()

    def step(self, w: Array, rounding: Array) -> Array:
        """Newton's step, from the singular values of the Hessian's square root."""
        p, unit, length = np.exp(self.logs(w)), np.eye(self.classes), np.hypot(w, rounding)
        slopes = (p - unit[self.y])[:, -self.outputs :] * self.weights[:, None]
        gradient = slopes.T @ self.x + self.l1 * w / length + self.l2 * w
        roots = np.sqrt(p * self.weights[:, None])[:, :, None] * (unit - p[:, None, :])[:, :, -self.outputs :]
        bend = np.sqrt(self.l1 * rounding**2 / length**3 + self.l2).ravel()
        root = np.r_[(roots[..., None] * self.x[:, None, None, :]).reshape(-1, w.size), np.diag(bend)]
        sizes = np.sqrt((root**2).sum(axis=0)) + 1e-150
        _, values, vectors = np.linalg.svd((root / sizes).astype(float), full_matrices=False)
        along = vectors @ (gradient.ravel() / sizes) / np.where(values > 1e-12, values, np.inf) ** 2
        return np.array(-(vectors.T @ along / sizes).reshape(w.shape))

    def minimum(self, w: Array) -> Any:
        """The least value met by damped Newton, while the smoothing of the L1 term shrinks."""
        best = self.value(w)
        for share in 10.0 ** -np.arange(2, 13, 2) if self.l1.any() else [1.0]:
            rounding = share * best / np.where(self.l1 > 0, self.l1, 1.0)
            for _ in range(100):
                here, step = self.value(w, rounding), self.step(w, rounding)
                trials = (w + 0.5**halvings * step for halvings in range(60))
                w = next((trial for trial in trials if self.value(trial, rounding) < here), w)
                best = min(best, self.value(w))
                if self.value(w, rounding) > here * (1 - 1e-15):
                    break
        return best

    def is_separable(self) -> bool:
        """Whether some direction raises a margin and lowers none."""
        if self.l1.any() or self.l2.any():
            return False
        # Neither the length of a row nor a change of basis matters, and evening both out helps the solver.
        x = self.x / np.array([np.median(np.abs(column[column != 0])) if column.any() else 1 for column in self.x.T])
        for _ in range(4):
            x /= np.sqrt((x**2).sum(axis=1, keepdims=True))
            if self.has_direction(x):
                return True
            _, values, vectors = np.linalg.svd(x.astype(float), full_matrices=False)
            x = x @ (vectors[values > 1e-13].T / values[values > 1e-13])
        return False

    def has_direction(self, x: Array) -> bool:
        """The linear program in one basis. It can overlook a direction, but one that it finds is checked."""
        unit = np.eye(self.classes)
        rivals = [(i, k) for i in range(len(x)) for k in range(self.classes) if k != self.y[i]]
        margins = np.array([np.kron(unit[self.y[i]] - unit[k], x[i]) for i, k in rivals], float)
        limits = np.r_[np.zeros(len(margins)), np.ones(len(margins))]
        tight = {"primal_feasibility_tolerance": 1e-10}
        found = linprog(-margins.sum(axis=0), np.r_[-margins, margins], limits, bounds=(None, None), options=tight)
        if found.status != 0 or found.fun > -0.5:
            return False
        rounding = 1e-11 * np.abs(margins) @ np.abs(found.x)
        return bool((margins @ found.x >= -np.minimum(rounding + 1e-14, 1e-9)).all())


def judge(case: dict[str, Any]) -> tuple[str, str]:
    problem, answer = Problem(case), case["answer"]
    separable = problem.is_separable()
    if answer.get("kind") == "Separation":
        return ("separation", "") if separable else ("WRONG", f"not separable: {answer['message']}")
    if "kind" in answer:
        return "refused", f"{'separable' if separable else 'finite'}: {answer['message']}"
    if separable:
        return "WRONG", "a model for separable data"
    w = problem.point(answer)
    gap = 1 - min(problem.minimum(w), problem.minimum(0 * w)) / problem.value(w)
    return ("optimum", "") if gap <= GAP else ("WRONG", f"the gap is {gap:.1e}")


def main() -> int:
    counts: Counter[str] = Counter()
    for case in map(json.loads, sys.stdin):
        with np.errstate(all="ignore"):
            verdict, detail = judge(case)
        counts[verdict] += 1
        if detail:
            print(verdict, case["seed"], case["troubles"], f"l1 {case['l1']:.0e} l2 {case['l2']:.0e}", detail)
    print(dict(counts))
    return int(counts["WRONG"] > 0 or counts["refused"] > counts.total() / 50)


if __name__ == "__main__":
    sys.exit(main())
