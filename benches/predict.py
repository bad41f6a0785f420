"""A million piped rows through `logitron predict`, beside pandas with a scikit-learn pipeline.

    python benches/predict.py [COMMAND]

Run it from the project's root, with pandas, pyarrow, scikit-learn and polars installed. The table is that of `pipeline.py`. Both
sides read it from a pipe, and write a label and two probabilities for each row as CSV. The peer's time leaves out its imports.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv
from pipeline import NUMBERS, PEAK, WORDS, write
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TRAINING_ROWS, ROWS, RUNS = 100_000, 1_000_000, 3


def piped(path: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen(["cat", str(path)], stdout=subprocess.PIPE)


def ours(binary: str, model: Path, rows: Path, answers: Path) -> tuple[float, int]:
    """The seconds, and the peak of memory in bytes."""
    command = [binary, "predict", str(model)]
    start = time.perf_counter()
    with piped(rows) as source, answers.open("wb") as out:
        subprocess.run(command, stdin=source.stdout, stdout=out, check=True)
    seconds = time.perf_counter() - start
    with piped(rows) as source:
        printed = subprocess.check_output([sys.executable, "-c", PEAK, *command], stdin=source.stdout)
    return seconds, int(printed.splitlines()[-1])


def peer(model: Any, rows: Path, answers: Path, uses_arrow: bool) -> float:
    start = time.perf_counter()
    with piped(rows) as source:
        table = pd.read_csv(source.stdout, engine="pyarrow" if uses_arrow else "c")
    chances = model.predict_proba(table)
    columns = {"prediction": model.classes_[chances.argmax(axis=1)], "p_0": chances[:, 0], "p_1": chances[:, 1]}
    if uses_arrow:
        pyarrow.csv.write_csv(pa.table(columns), answers)
    else:
        pd.DataFrame(columns).to_csv(answers, index=False)
    return time.perf_counter() - start


def main(binary: str = "") -> None:
    if not binary:
        subprocess.run(["cargo", "build", "--quiet", "--release", "--package", "logitron-cli"], check=True)
        binary = "target/release/logitron"
    with tempfile.TemporaryDirectory() as folder:
        rows, training, saved, own, other = (Path(folder) / name for name in ("rows.csv", "some.csv", "model", "own", "other"))
        write(rows, ROWS)
        table = pd.read_csv(rows, nrows=TRAINING_ROWS)
        table.to_csv(training, index=False)
        fit = [binary, "fit", str(training), "--formula", "y ~ .", "--l2", str(1 / TRAINING_ROWS), "--save", str(saved)]
        subprocess.run(fit, check=True, stdout=subprocess.DEVNULL)
        steps = ColumnTransformer([("numbers", StandardScaler(), NUMBERS), ("words", OneHotEncoder(), WORDS)])
        model = make_pipeline(steps, LogisticRegression(solver="newton-cholesky", tol=1e-8)).fit(table, table["y"])

        seconds, peak = min(ours(binary, saved, rows, own) for _ in range(RUNS))
        print(f"logitron predict: {seconds:.2f} s, in {peak / 1e6:.0f} MB")
        for name, uses_arrow in (("pandas", False), ("pandas, with pyarrow's reader and writer", True)):
            theirs = min(peer(model, rows, other, uses_arrow) for _ in range(RUNS))
            print(f"{name}: {theirs:.2f} s, so logitron is {theirs / seconds:.1f}x as fast")
        print(f"the probabilities differ by at most {np.abs(pd.read_csv(own)['p_1'] - pd.read_csv(other)['p_1']).max():.0e}")


if __name__ == "__main__":
    main(*sys.argv[1:])
