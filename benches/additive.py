"""Random effects and curves beside R's lme4, glmmTMB and mgcv, and the cost of ten times the rows and groups.

    python benches/additive.py VERBAGG CARDS [COMMAND]

Run it from the project's root, with NumPy and pandas installed. VERBAGG is lme4's VerbAgg as CSV, and CARDS is three quarters of
UCI's "Default of credit card clients". LOGITRON_RSCRIPT names an Rscript that has those three packages. Each time is from the table
in memory to the fitted model.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from pipeline import PEAK

RUNS = 5
ROWS_IN_A_GROUP = 10


def seconds(command: list[str]) -> float:
    return float(json.loads(subprocess.run([*command, "--json"], check=True, capture_output=True).stdout)["fit_seconds"])


def write_groups(path: Path, rows: int) -> None:
    random = np.random.default_rng(0)
    x, groups = random.normal(size=(rows, 5)), random.integers(rows // ROWS_IN_A_GROUP, size=rows)
    scores = x @ np.linspace(-0.5, 0.5, 5) + random.normal(size=rows // ROWS_IN_A_GROUP)[groups]
    table = pd.DataFrame(x.round(4)).add_prefix("x")
    table.assign(g=groups, y=(random.logistic(size=rows) < scores).astype(int)).to_csv(path, index=False)


def against_r(verbagg: str, cards: str, binary: str) -> None:
    mixed = [binary, "fit", verbagg, "--formula", "r2 ~ Anger + Gender + btype + situ + (1 | id) + (1 | item)"]
    additive = [binary, "fit", cards, "--label", "default.payment.next.month", "--auto"]
    script = [os.environ.get("LOGITRON_RSCRIPT", "Rscript"), "benches/additive.R", verbagg, cards]
    for line in subprocess.check_output(script, text=True, env=os.environ | {"OPENBLAS_NUM_THREADS": "1"}).splitlines():
        peer, theirs = line.split()
        ours = min(seconds(additive if peer == "bam" else mixed) for _ in range(RUNS))
        print(f"{peer}: {float(theirs):.2f} s, logitron {ours:.3f} s, {float(theirs) / ours:.0f}x as fast")


def scaling(binary: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        commands = []
        for rows in (100_000, 1_000_000):
            write_groups(Path(folder, f"{rows}.csv"), rows)
            commands.append([binary, "fit", f"{folder}/{rows}.csv", "--formula", "y ~ . - g + (1 | g)"])
        small, large = np.median([[seconds(command) for command in commands] for _ in range(RUNS)], axis=0)
        peak = int(subprocess.check_output([sys.executable, "-c", PEAK, *commands[1]]).splitlines()[-1])
    print(f"a million rows in 100,000 groups: {large:.2f} s and {peak / 1e6:.0f} MB, {large / small:.1f}x the time of a tenth")


def main(verbagg: str, cards: str, binary: str = "") -> None:
    if not binary:
        subprocess.run(["cargo", "build", "--quiet", "--release", "--package", "logitron-cli"], check=True)
        binary = "target/release/logitron"
    against_r(verbagg, cards, binary)
    scaling(binary)


if __name__ == "__main__":
    main(*sys.argv[1:])
