"""Times a logistic fit with its printed table, here and in statsmodels, and checks that their errors agree.

Usage: python benches/inference.py FILE, for a numeric CSV file, plain or compressed, with a column `label`.
It exits with status 1 unless logitron takes under a tenth of statsmodels' time. Reading the file is not timed.
"""

import json
import os
import subprocess
import sys
import tempfile
import timeit
from pathlib import Path
from statistics import median
from typing import Any

import numpy as np
import pandas as pd
import statsmodels.api as sm


def logitron(table: Any) -> tuple[float, list[float]]:
    """The median time in seconds, and the standard errors."""
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder, "table.csv"), index=False)
        output = subprocess.check_output(
            ["cargo", "bench", "--quiet", "--bench", "inference", "--", "inference/table"],
            cwd=Path(__file__).parents[1],
            env=os.environ | {"LOGITRON_TABLE": str(Path(folder, "table.csv")), "CRITERION_HOME": folder},
            text=True,
        )
        estimates = json.loads(Path(folder, "inference/table/new/estimates.json").read_text())
    errors = output.partition("standard errors: ")[2].splitlines()[0]
    return estimates["median"]["point_estimate"] / 1e9, json.loads(errors)


def main(path: str) -> int:
    table = pd.read_csv(path)
    own, errors = logitron(table)
    y = np.unique(table.pop("label"), return_inverse=True)[1].astype(float)
    x = sm.add_constant(table.to_numpy(float))
    np.testing.assert_allclose(errors, sm.Logit(y, x).fit(disp=0).bse, rtol=1e-6)

    whole = median(timeit.repeat(lambda: str(sm.Logit(y, x).fit(disp=0).summary()), number=1, repeat=9))
    bare = median(timeit.repeat(lambda: sm.Logit(y, x, check_rank=False).fit(disp=0).bse, number=1, repeat=9))
    print(f"{len(y)} rows, {x.shape[1] - 1} features; the standard errors agree to 1e-6")
    print(f"logitron, fit and table:                  {1e3 * own:7.1f} ms")
    print(f"statsmodels, fit and summary:             {1e3 * whole:7.1f} ms, {whole / own:.1f} times as long")
    print(f"statsmodels, errors alone, no rank check: {1e3 * bare:7.1f} ms, {bare / own:.1f} times as long")
    return int(10 * own >= whole)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
