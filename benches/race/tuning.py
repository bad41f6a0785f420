"""Ten-fold tuning of two lasso paths, beside glmnet's eleven paths on the same folds and cores.

    target/peers/bin/python benches/race/tuning.py

Run it from the project's root, after `benches/race/run` has installed the peers. It needs the public data.
glmnet runs at the tolerance that reaches a gap of 1e-6 on all rows, with a process for each core.
"""

import json
import multiprocessing
import subprocess
import time
from dataclasses import replace
from typing import Any

import numpy as np
from entries import read_tuned
from peers import glmnet
from workloads import WORKLOADS

# The forked workers inherit the prepared solvers, so that only the paths are timed.
SOLVERS: list[Any] = []


def solve(job: tuple[int, float]) -> Any:
    return SOLVERS[job[0]](job[1])


def compare(name: str) -> None:
    problem = WORKLOADS[name]()
    file, values = problem.write(name), ",".join(map(repr, problem.l1))
    command = ["cargo", "bench", "--quiet", "--bench", "tuning", "--", str(file), values]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    trained = [np.setdiff1d(np.arange(len(problem.y)), rows) for rows in ours["tested"]]
    SOLVERS[:] = [glmnet(replace(problem, x=problem.x[rows], y=problem.y[rows])) for rows in trained] + [glmnet(problem)]
    setting = read_tuned()[name]["peers"]["glmnet"]
    assert setting, "glmnet does not finish this workload"
    tolerance = setting["tolerance"]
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
