"""The public data that some workloads need, and where it comes from.

Each file goes in the folder that LOGITRON_DATA names. A CSV file has a header and a column `label`, and LIBSVM indices
start at 1. After any other preparation, `--tune` has to find the optimum anew.
"""

import os
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.datasets import load_svmlight_file

ROOT = Path(__file__).resolve().parents[2]
FOLDER = Path(os.environ.get("LOGITRON_DATA", ROOT / "target/race/data"))
WDBC = ROOT / "examples/data/wdbc.csv"

SOURCES = {
    "weather.csv.gz": (
        "112,925 x 58. `weatherAUS` from Graham Williams's R package rattle: the Australian Bureau of Meteorology's daily "
        "observations of 2007 to 2017, 142,193 rows. The label is RainTomorrow. Drop Date, Location, RISK_MM, "
        "Evaporation, Sunshine and both Cloud columns, and then the rows with a gap. Code RainToday as 0 and 1, and the "
        "wind directions as indicators against E."
    ),
    "a9a.train.libsvm.gz": (
        "32,561 x 123. `a9a` in Chang and Lin's LIBSVM collection: Kohavi and Becker's Adult data (UCI), coded by Platt."
    ),
    "news20.train.libsvm.gz": (
        "11,314 x 56,436. The training part of Ken Lang's 20 Newsgroups, in Jason Rennie's split by date. Read whole "
        "messages as Latin-1, apply scikit-learn's TfidfVectorizer(min_df=2, sublinear_tf=True) and keep 4 digits. The "
        "labels number the groups alphabetically. It is not the LIBSVM collection's `news20`."
    ),
    "fashion.train.csv.gz": (
        "30,000 x 784. The first 30,000 training images of Xiao, Rasul and Vollgraf's Fashion-MNIST (Zalando), as pixels "
        "from 0 to 255. Debian has them in dataset-fashion-mnist."
    ),
    "letter.train.csv.gz": (
        "16,000 x 16. The first 16,000 rows of David Slate's Letter Recognition (UCI), as in the R package mlbench."
    ),
    "golub.csv.gz": (
        "38 x 3,051. The leukaemia training set of Golub et al. (1999), as prepared by Dudoit et al. (2002): `golub` in "
        "the Bioconductor package multtest, transposed."
    ),
}

Matrix: TypeAlias = np.ndarray | sparse.csr_matrix


class Missing(Exception):
    """A file of SOURCES is not in the folder."""


def load(name: str | Path) -> tuple[Matrix, np.ndarray]:
    """A file's rows, and their classes as numbers from 0."""
    path = FOLDER / name
    if not path.exists():
        raise Missing(name)
    if ".libsvm" in path.name:
        x, labels = load_svmlight_file(str(path), zero_based=False)
        x.indices, x.indptr = x.indices.astype(np.int32), x.indptr.astype(np.int32)
    else:
        table = pd.read_csv(path)
        labels = table.pop("label").to_numpy()
        x = np.ascontiguousarray(table.to_numpy(float))
    return x, np.unique(labels, return_inverse=True)[1]
