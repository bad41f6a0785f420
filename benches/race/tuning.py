"""Ten-fold tuning of a lasso, beside glmnet 5's `cv.glmnet` on the same folds and cores. Each has its default grid and accuracy.

    target/peers/bin/python benches/race/tuning.py

Run it from the project's root, after `benches/race/run` has installed the peers. It needs the public data.
"""

import json
import subprocess
import time

from peers import GlmnetInR
from workloads import WORKLOADS


def compare(name: str) -> None:
    problem = WORKLOADS[name]()
    command = ["cargo", "bench", "--quiet", "--bench", "tuning", "--", str(problem.write(name))]
    ours = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)

    glmnet = GlmnetInR(problem, folds=ours["folds"])
    start = time.perf_counter()
    loss = float(glmnet.ask("cv"))
    seconds = time.perf_counter() - start
    print(
        f"{name:14} ours {ours['seconds']:.2f} s, loss {ours['loss']:.5f} | cv.glmnet {seconds:.2f} s, loss {loss:.5f}"
        f" | {seconds / ours['seconds']:.1f}x"
    )


if __name__ == "__main__":
    for workload in ("weather-path", "news-path"):
        compare(workload)
