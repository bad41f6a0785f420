"""Large fits from a spool, beside Spark MLlib in local mode on the same cores.

    python benches/race/spark.py [WORKLOAD...]

Run it from the project's root, with the public data, Java, and an interpreter that has pyspark, pyarrow, pandas and
scikit-learn. Neither side's loading is timed: Spark's rows are cached in memory, and logitron's are
spooled. Spark gets the fewest iterations that reach a relative gap of 1e-6, and logitron has to prove that gap.
"""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from entries import GAP, read_tuned
from pyspark.ml.classification import LogisticRegression
from pyspark.ml.feature import VectorAssembler
from pyspark.sql import SparkSession
from workloads import WORKLOADS, Problem

MOST_ITERATIONS = 3000

# The copies of each workload's rows, which leave its optimum as it is.
COPIES = {"tall": 1, "news-lasso": 20}


def written(name: str, problem: Problem) -> Path:
    path = problem.write(name)
    if COPIES[name] == 1:
        return path
    copies = path.with_stem(f"{name}-copies")
    copies.write_bytes(path.read_bytes() * COPIES[name])
    return copies


def logitron(problem: Problem, path: Path) -> tuple[float, float]:
    """The seconds and the objective."""
    command = ["cargo", "run", "--quiet", "--release", "--", "fit", str(path), *problem.flags()]
    flags = ["--stream", "--json", "--repeat", "3", "--tolerance", str(GAP)]
    result = json.loads(subprocess.run(command + flags, check=True, stdout=subprocess.PIPE).stdout)
    fit = result["fits"][0]
    return result["fit_seconds"], problem.objective((np.array(fit["coefficients"]), np.array(fit["intercept"])), fit["l1"])


def mllib(spark: Any, problem: Problem, path: Path, optimum: float) -> tuple[float, float, int]:
    """The seconds, the objective and the iterations."""
    if path.suffix == ".csv":
        table = spark.read.csv(str(path), header=True, inferSchema=True)
        rows = VectorAssembler(inputCols=table.columns[:-1], outputCol="features").transform(table)
    else:
        rows = spark.read.format("libsvm").option("numFeatures", problem.x.shape[1]).load(str(path))
    rows = rows.select("features", "label").repartition(spark.sparkContext.defaultParallelism).cache()
    rows.count()
    l1, strength = problem.l1[0], problem.l1[0] + problem.l2

    def fit(iterations: int, tolerance: float) -> tuple[float, Any]:
        learner = LogisticRegression(
            regParam=strength, elasticNetParam=l1 / strength, standardization=False, tol=tolerance, maxIter=iterations
        )
        started = time.perf_counter()
        model = learner.fit(rows)
        return time.perf_counter() - started, model

    # The first fit finds the iterations, and warms the JVM up.
    history = np.array(fit(MOST_ITERATIONS, GAP * 1e-4)[1].summary.objectiveHistory)
    reached = np.flatnonzero(history <= optimum * (1 + GAP))
    iterations = int(reached[0]) if len(reached) else len(history)
    seconds, model = min((fit(iterations, 0.0) for _ in range(2)), key=lambda timed: timed[0])
    rows.unpersist()
    return seconds, problem.objective((model.coefficients.toArray(), np.array([model.intercept])), l1), iterations


def main() -> None:
    spark = SparkSession.builder.master("local[*]").config("spark.driver.memory", "12g")
    session = spark.config("spark.ui.enabled", "false").config("spark.ui.showConsoleProgress", "false").getOrCreate()
    session.sparkContext.setLogLevel("ERROR")
    optima = read_tuned()
    for name in sys.argv[1:] or COPIES:
        problem, optimum = WORKLOADS[name](), optima[name]["optimum"][0]
        path = written(name, problem)
        own, own_objective = logitron(problem, path)
        theirs, their_objective, iterations = mllib(session, problem, path, optimum)
        print(
            f"{name} x {COPIES[name]}: logitron {own:.2f} s (gap {own_objective / optimum - 1:.0e}), "
            f"Spark {session.version} {theirs:.2f} s (gap {their_objective / optimum - 1:.0e}, {iterations} iterations): "
            f"{theirs / own:.1f}x",
            flush=True,
        )


if __name__ == "__main__":
    main()
