"""The race from Python beside the command's own times, both at the default gap of 1e-10; and the memory that `tall` takes.

    python benches/race/drop_in.py [WORKLOAD...]

It needs the Python package installed, and the command built. Single fits go through `logitron.sklearn`, and paths through
`lasso_path`. The two sides take turns, and each has its best time.
"""

import resource
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import public
from entries import logitron as command
from workloads import WORKLOADS, Problem

import logitron
from logitron.sklearn import LogisticRegression

TURNS, REPEAT = 3, 3


def seconds(p: Problem) -> float:
    start = time.perf_counter()
    if len(p.l1) > 1:
        groups = np.split(np.arange(p.x.shape[1]), np.cumsum(p.groups)[:-1]) if p.groups else None
        logitron.lasso_path(p.x, p.y, l1=p.l1, groups=groups)
    else:
        penalty = p.l1[0] + p.l2
        LogisticRegression(C=1 / (len(p.y) * penalty), l1_ratio=p.l1[0] / penalty).fit(p.x, p.y)
    return time.perf_counter() - start


def peak_on_tall() -> float:
    """The array with all that the fit adds to the process's peak, as a multiple of the array."""
    random = np.random.default_rng(0)
    x = random.standard_normal((500_000, 64))
    y = (x[:, 0] + random.logistic(size=len(x)) > 0).astype(int)
    with open("/proc/self/statm") as pages:
        before = int(pages.read().split()[1]) * resource.getpagesize()
    LogisticRegression().fit(x, y)
    return float(1 + (1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / x.nbytes)


def main(names: list[str]) -> None:
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as process:
        print(f"the peak of memory on tall is {process.submit(peak_on_tall).result():.2f} times the array")
    for name in names or WORKLOADS:
        try:
            p = WORKLOADS[name]()
        except public.Missing:
            continue
        if p.svm:
            continue
        turns = [(min(seconds(p) for _ in range(REPEAT)), command(p, name, REPEAT, 1e-10)[0]) for _ in range(TURNS)]
        python, own = np.min(turns, axis=0)
        print(f"{name:16} Python {1e3 * python:8.1f} ms, command {1e3 * own:8.1f} ms, {python / own:.2f}x", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
