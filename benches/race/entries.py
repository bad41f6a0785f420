"""Timing one entrant, and judging its coefficients."""

import json
import subprocess
import time
from pathlib import Path
from typing import TypedDict

import numpy as np
from peers import Solve
from public import ROOT
from workloads import Fit, Problem

GAP = 1e-6
TOLERANCES = [10 ** (-k / 2) for k in range(21)]
TUNED = Path(__file__).with_name("tuned.json")


class Setting(TypedDict):
    """A peer's loosest tolerance that reaches the gap. Its time only chooses which peers to race."""

    seconds: float
    tolerance: float


class Tuned(TypedDict):
    """The least objective known at each penalty, and None for each peer that was too slow or never accurate enough."""

    optimum: list[float]
    peers: dict[str, Setting | None]


def read_tuned() -> dict[str, Tuned]:
    return dict(json.loads(TUNED.read_text()))


def objectives(p: Problem, fits: list[Fit]) -> list[float]:
    return [p.objective(fit, l1) for fit, l1 in zip(fits, p.l1, strict=True)]


def gap(values: list[float], optimum: list[float]) -> float:
    return float(np.max(np.array(values) / optimum - 1))


def timed(solve: Solve, tolerance: float, repeat: int) -> tuple[float, list[Fit]]:
    seconds = []
    for _ in range(repeat):
        start = time.perf_counter()
        fits = solve(tolerance)
        seconds.append(time.perf_counter() - start)
    return min(seconds), fits


def logitron(p: Problem, name: str, repeat: int, tolerance: float = GAP) -> tuple[float, list[Fit]]:
    command = [str(ROOT / "target/release/logitron"), "fit", str(p.write(name)), "--json", *p.flags()]
    command += ["--tolerance", str(tolerance), "--repeat", str(repeat)]
    result = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return result["fit_seconds"], [(np.array(f["coefficients"]), np.array(f["intercept"])) for f in result["fits"]]
