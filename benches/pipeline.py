"""From a CSV of a million rows to a fitted model, beside pandas with scikit-learn, and its reading beside Polars.

    python benches/pipeline.py

Run it from the project's root, with pandas, scikit-learn and polars installed. The table has 10 columns of numbers with
six decimals, and 10 of words with 3 to 100 levels. Each solver runs at the loosest tolerance that reaches a gap of 1e-6.
"""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import polars as pl
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = [f"amount{j}" for j in range(10)]
WORDS = [f"kind{j}" for j in range(10)]

# A child starts with its parent's peak of memory, so a small process stands between.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True);"
    "print(1024 * resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def write(path: Path, rows: int) -> None:
    rng = np.random.default_rng(0)
    columns: dict[str, Any] = {name: rng.standard_normal(rows).round(6) for name in NUMBERS}
    scores = sum(rng.normal(0, 0.4) * values for values in columns.values())
    for name, count in zip(WORDS, np.geomspace(3, 100, 10).astype(int), strict=True):
        levels = ((count + 1) ** rng.random(rows)).astype(int) - 1
        columns[name] = pl.Series([f"level_{level}" for level in range(count)]).gather(levels)
        scores = scores + rng.normal(0, 0.4, count)[levels]
    pl.DataFrame({**columns, "y": (rng.logistic(size=rows) < scores).astype(int)}).write_csv(path)


def ours(binary: str, path: Path) -> tuple[dict[str, Any], int]:
    command = [sys.executable, "-c", PEAK, binary, str(path)]
    result, peak = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.splitlines()
    return json.loads(result), int(peak)


def scikit_learn(path: Path, optimum: float) -> tuple[float, str]:
    start = time.perf_counter()
    table = pd.read_csv(path)
    # As in a penalised pipeline, numbers are in standard deviations and every level has a column.
    steps = [("numbers", StandardScaler(), NUMBERS), ("words", OneHotEncoder(), WORDS)]
    x, y = ColumnTransformer(steps, sparse_threshold=1).fit_transform(table), table["y"].to_numpy()
    preparing, fits = time.perf_counter() - start, []
    for solver in ("lbfgs", "newton-cg", "newton-cholesky"):
        for tolerance in (1e-4, 1e-5, 1e-6, 1e-7):
            start = time.perf_counter()
            model = LogisticRegression(solver=solver, tol=tolerance, max_iter=1000).fit(x, y)
            seconds = time.perf_counter() - start
            loss = np.logaddexp(0, -(2 * y - 1) * model.decision_function(x)).mean()
            if loss + (model.coef_**2).sum() / (2 * len(y)) <= optimum * (1 + 1e-6):
                fits.append((preparing + seconds, f"{solver}, of which {preparing:.2f} s before the fit"))
                break
    return min(fits)


def polars(path: Path) -> float:
    start = time.perf_counter()
    pl.read_csv(path)
    return time.perf_counter() - start


def main() -> None:
    build = ["cargo", "build", "--release", "--bench", "pipeline", "--message-format", "json"]
    messages = map(json.loads, subprocess.run(build, check=True, stdout=subprocess.PIPE).stdout.splitlines())
    binary = next(it["executable"] for it in messages if it.get("executable"))
    with tempfile.TemporaryDirectory() as folder:
        small, large = Path(folder) / "small.csv", Path(folder) / "large.csv"
        write(small, 100_000)
        write(large, 1_000_000)
        tenth = ours(binary, small)[0]["seconds"]
        result, peak = ours(binary, large)
        seconds, size = result["seconds"], large.stat().st_size
        whole, reading = seconds["reading"] + seconds["fitting"], min(polars(large) for _ in range(3))
        theirs, solver = scikit_learn(large, result["objective"])
    print(f"file to model: {whole:.2f} s, against {theirs:.2f} s with {solver}: {theirs / whole:.1f}x as fast")
    print(f"reading: {seconds['reading']:.2f} s, against Polars' {reading:.2f} s: {seconds['reading'] / reading:.2f}x")
    print(f"peak memory: {peak / 1e6:.0f} MB, for a file of {size / 1e6:.0f} MB: {peak / size:.2f}x")
    print(f"ten times the rows: {whole / (tenth['reading'] + tenth['fitting']):.1f}x the time")
    print(f"one record of 20 fields: {seconds['record'] * 1e6:.2f} µs")


if __name__ == "__main__":
    main()
