"""Prints what scikit-learn makes of the rows on standard input, for each line of docs/guide.md that names it."""

import json
import sys
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.frozen import FrozenEstimator
from sklearn.linear_model import (
    LogisticRegression,
    LogisticRegressionCV,
    Perceptron,
    RidgeClassifier,
    SGDClassifier,
)
from sklearn.model_selection import PredefinedSplit
from sklearn.multiclass import (
    OneVsOneClassifier,
    OneVsRestClassifier,
    OutputCodeClassifier,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import LinearSVC


def exact(**settings: Any) -> Any:
    return LogisticRegression(**{"tol": 1e-12, "max_iter": 100_000, "solver": "newton-cg", **settings})


def main() -> None:
    x, two, three, weights = map(np.array, json.load(sys.stdin))
    plain = exact().fit(x, two)
    svm = LinearSVC(C=0.5, fit_intercept=False, tol=1e-12, max_iter=100_000).fit(x, two)
    folds = PredefinedSplit(np.arange(len(x)) % 3)
    tuned = LogisticRegressionCV(
        Cs=[0.01, 0.1, 1], l1_ratios=[0], cv=folds, scoring="neg_log_loss", tol=1e-10, use_legacy_attributes=False
    ).fit(x, two)
    sgd = SGDClassifier(
        loss="log_loss", alpha=0.05, learning_rate="constant", eta0=0.01, max_iter=3, tol=None, shuffle=False
    )
    codes = OutputCodeClassifier(exact(), code_size=50, random_state=0)
    answers = {
        "decision_function": plain.decision_function(x),
        "predict_proba": plain.predict_proba(x),
        "predict_log_proba": plain.predict_log_proba(x),
        "attributes": np.r_[plain.classes_, plain.coef_[0], plain.intercept_],
        "multinomial": exact().fit(x, three).decision_function(x),
        "l1_ratio": exact(C=0.2, l1_ratio=0.7, solver="saga").fit(x, two).decision_function(x),
        "C=inf": exact(C=np.inf).fit(x, two).decision_function(x),
        "fit_intercept": exact(fit_intercept=False).fit(x, two).decision_function(x),
        "balanced": exact(class_weight="balanced").fit(x, two).decision_function(x),
        "class_weight": exact(class_weight={0: 1, 1: 4}).fit(x, two).decision_function(x),
        "sample_weight": exact().fit(x, two, sample_weight=weights).decision_function(x),
        "warm_start": exact(C=0.1, warm_start=True).fit(x, two).set_params(C=1).fit(x, two).decision_function(x),
        "StandardScaler": make_pipeline(StandardScaler(), exact()).fit(x, two).decision_function(x),
        "LogisticRegressionCV": -tuned.scores_.mean(axis=0),
        "OneVsRest": OneVsRestClassifier(exact()).fit(x, three).predict_proba(x),
        "OneVsOne": np.array([it.decision_function(x) for it in OneVsOneClassifier(exact()).fit(x, three).estimators_]).T,
        "OutputCode": codes.fit(x, three).predict(x),
        "SGDClassifier": sgd.fit(x, two).decision_function(x),
        "partial_fit": sgd.set_params(alpha=0).fit(x[:50], two[:50]).partial_fit(x[50:], two[50:]).decision_function(x),
        "Perceptron": Perceptron(max_iter=3, tol=None, shuffle=False).fit(x, two).decision_function(x),
        "LinearSVC": svm.decision_function(x),
        "RidgeClassifier": RidgeClassifier(alpha=3).fit(x, two).decision_function(x),
        "Calibrated": CalibratedClassifierCV(FrozenEstimator(svm), method="sigmoid").fit(x, two).predict_proba(x),
    }
    json.dump({name: values.T.tolist() for name, values in answers.items()}, sys.stdout)


if __name__ == "__main__":
    main()
