"""Ten-fold tuning of two lasso paths, beside glmnet's eleven paths on the same folds and cores.

    python benches/tuning.py SHARED

SHARED is the folder of reference data. Run it from the project's root, with the interpreter that has the race's peers.
glmnet runs at the tolerance that reaches a gap of 1e-6 on all rows, with a process for each core.
"""

import importlib
import json
import multiprocessing
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

RACE = Path(sys.argv[1]) / "race"
sys.path.insert(0, str(RACE))
WORKLOADS = importlib.import_module("workloads").WORKLOADS
GLMNET = importlib.import_module("peers").glmnet

# The forked workers inherit the prepared solvers, so that only the paths are timed.
SOLVERS: list[Any] = []


def solve(job: tuple[int, float]) -> Any:
    return SOLVERS[job[0]](job[1])


def compare(name: str) -> None:
    problem = WORKLOADS[name]()
    Path("target/race").mkdir(parents=True, exist_ok=True)
    file, values = problem.write(Path("target/race") / name), ",".join(map(repr, problem.l1))
    command = ["cargo", "bench", "--quiet", "--bench", "tuning", "--", str(file.resolve()), values]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    trained = [np.setdiff1d(np.arange(len(problem.y)), rows) for rows in ours["tested"]]
    SOLVERS[:] = [GLMNET(replace(problem, x=problem.x[rows], y=problem.y[rows])) for rows in trained] + [GLMNET(problem)]
    tolerance = json.loads((RACE / "tuned.json").read_text())[name]["peers"]["glmnet"]["tolerance"]
    with multiprocessing.get_context("fork").Pool() as pool:
        start = time.perf_counter()
        paths = pool.map(solve, [(index, tolerance) for index in range(len(SOLVERS))], chunksize=1)
        seconds = time.perf_counter() - start
    curve = np.zeros(len(problem.l1))
    for rows, path in zip(ours["tested"], paths):
        tested = replace(problem, x=problem.x[rows], y=problem.y[rows])
        curve += len(rows) * np.array([tested.objective(fit, 0.0) for fit in path])
    print(
        f"{name:14} ours {ours['seconds']:.2f} s, point {ours['best']} | glmnet {seconds:.2f} s, point {curve.argmin()}"
        f" | {seconds / ours['seconds']:.1f}x"
    )


if __name__ == "__main__":
    for workload in ("weather-path", "news-path"):
        compare(workload)
