"""How well, and how soon, the default models predict six public tables, beside scikit-learn.

    python benches/quality.py FOLDER

It needs the Python package with both its extras. The folder has NAME.train.csv.gz and NAME.test.csv.gz for each table below: three
quarters of its rows and the rest, or for `intents` its authors' split. Each time is from a data frame to a fitted model, and is the
best of three. scikit-learn has five folds, every core and the quicker of two solvers.
"""

import sys
import timeit
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegressionCV
from sklearn.metrics import log_loss
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import logitron

# Each table's label, and any identifier.
TABLES = {
    "hmeq": ("BAD", []),  # Baesens, Rösch and Scheule, Credit Risk Analytics (2016)
    "telco": ("Churn", ["customerID"]),  # IBM's sample data
    "cards": ("default.payment.next.month", ["ID"]),  # I-Cheng Yeh; UCI
    "marketing": ("subscribe", []),  # Moro, Cortez and Rita; UCI
    "german": ("class", []),  # Hans Hofmann; UCI; 800 of its rows
    "intents": ("category", []),  # the first 20 classes of Banking77: Casanueva et al. (2020)
}


def timed(fit: Callable[[], Any]) -> tuple[float, Any]:
    return min(timeit.repeat(fit, number=1, repeat=3)), fit()


def features(is_text: bool) -> Any:
    if is_text:
        return make_column_transformer((TfidfVectorizer(), "text"))
    numbers = make_pipeline(SimpleImputer(strategy="median", add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", sparse_output=False)
    return make_column_transformer((numbers, make_column_selector(dtype_include="number")), remainder=levels)


def compare(folder: Path, name: str) -> list[str]:
    label, identifiers = TABLES[name]
    train, test = (pd.read_csv(folder / f"{name}.{part}.csv.gz", na_values=" ") for part in ("train", "test"))
    x, y, is_text = train.drop(columns=[label, *identifiers]), train[label], "text" in train

    formula = f"`{label}` ~ " + ("words(text)" if is_text else " - ".join([".", *identifiers]))
    ours = [
        timed(partial(logitron.fit, label, train)),
        timed(partial(logitron.tune, formula, train, folds=5, impute=True, average_unseen=True)),
    ]
    solvers = ("lbfgs", "newton-cg" if is_text else "newton-cholesky")
    peers = [make_pipeline(features(is_text), LogisticRegressionCV(scoring="neg_log_loss", solver=own, n_jobs=-1)) for own in solvers]
    seconds, peer = min((timed(partial(peer.fit, x, y)) for peer in peers), key=lambda result: result[0])

    cells = [f"{log_loss(test[label], model.probabilities(test)):.3f} in {own:.2f} s" for own, model in ours]
    cells.append(f"{log_loss(test[label], peer.predict_proba(test)):.3f} in {seconds:.2f} s")
    if not is_text:
        trees = make_pipeline(features(is_text), HistGradientBoostingClassifier(early_stopping=True, random_state=0)).fit(x, y)
        cells.append(f"{log_loss(test[label], trees.predict_proba(test)):.3f}")
    return [f"`{name}`", f"{len(train):,}", *cells, *[""] * is_text]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| table | rows | automatic formula | tuned ridge | `LogisticRegressionCV` | boosted trees |\n|---|---|---|---|---|---|")
    for table in TABLES:
        print(f"| {' | '.join(compare(Path(sys.argv[1]), table))} |", flush=True)
