"""Writes reference.json: generated data, and what statsmodels, SciPy and scikit-learn make of it."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import scipy
import sklearn
import statsmodels
import statsmodels.api as sm
from sklearn import metrics
from sklearn.calibration import _sigmoid_calibration, calibration_curve
from statsmodels.stats.sandwich_covariance import cov_white_simple

ROWS = 90
Figures = dict[str, Any]


def generate() -> Figures:
    random = np.random.RandomState(3)
    x = np.column_stack(
        [
            random.normal(size=ROWS).round(2),
            random.normal(40, 8, ROWS).round(),
            random.rand(ROWS) < 0.3,
        ]
    )
    score = 0.9 * x[:, 0] - 0.06 * (x[:, 1] - 40) + 0.8 * x[:, 2]
    return {
        "x": x,
        "y": (score + random.logistic(size=ROWS) > 0.3).astype(int),
        "classes": (np.outer(score, [0, 1, -0.6]) + random.gumbel(size=(ROWS, 3))).argmax(axis=1),
        "weights": random.randint(0, 4, ROWS),
        "offsets": random.normal(0.3, 0.5, ROWS).round(2),
        "groups": random.randint(0, 25, ROWS),
    }


def flat(values: Any) -> Any:
    """Class after class, for a result with a column for each."""
    return np.asarray(values).ravel(order="F")


def wald(fit: Any) -> list[float]:
    """The test that the last two features have no effect on any class."""
    size, width = np.size(fit.params), len(fit.params)
    test = fit.wald_test(np.eye(size)[np.arange(size) % width >= width - 2], scalar=True)
    return [float(test.statistic), float(test.pvalue)]


def table(model: Any, groups: Any) -> Figures:
    def fit(**options: Any) -> Any:
        return model.fit(method="newton", tol=1e-13, disp=0, **options)

    plain, clustered = fit(), fit(cov_type="cluster", cov_kwds={"groups": groups})
    return {
        "coef": flat(plain.params),
        "se": flat(plain.bse),
        "p": flat(plain.pvalues),
        "covariance": plain.cov_params(),
        "summary": [plain.llf, plain.aic, plain.bic],
        "hc1": np.sqrt(np.diag(cov_white_simple(plain, use_correction=True))),
        "hc0": flat(fit(cov_type="HC0").bse),
        "clustered": flat(clustered.bse),
        "wald": [wald(plain), wald(clustered)],
    }


def effects(model: Any) -> Figures:
    margins = model.fit(method="newton", tol=1e-13, disp=0).get_margeff()
    return {"effects": flat(margins.margeff), "effects_se": flat(margins.margeff_se)}


def glm(y: Any, x: Any, cov_type: str = "nonrobust", **options: Any) -> Any:
    model = sm.GLM(y, x, family=sm.families.Binomial(), **options)
    # A second fit starts at the optimum, so its working weights are those of the optimum.
    return model.fit(model.fit(tol=1e-14).params, cov_type=cov_type)


def influence(fit: Any) -> Figures:
    measures = fit.get_influence()
    return {
        "deviance_residuals": fit.resid_deviance,
        "pearson_residuals": fit.resid_pearson,
        "leverages": measures.hat_matrix_diag,
        "cooks_distances": measures.cooks_distance[0],
    }


def inference(data: Figures) -> Figures:
    x, y, groups, offsets = sm.add_constant(data["x"]), data["y"], data["groups"], data["offsets"]
    copies, kept = np.repeat(np.arange(ROWS), data["weights"]), data["weights"] > 0
    weighted = {"var_weights": data["weights"][kept], "offset": offsets[kept]}
    logit, multinomial = sm.Logit(y, x), sm.MNLogit(data["classes"], x)
    repeated = sm.MNLogit(data["classes"][copies], x[copies])
    bare, fit = sm.Logit(y, data["x"]), glm(y, x)
    return {
        "plain": table(logit, groups)
        | effects(logit)
        | influence(fit)
        | {
            "null": glm(y, x[:, :1]).llf,
            "intervals_at_90": fit.conf_int(0.1),
            "probability_intervals": fit.get_prediction(x[:8]).conf_int(),
        },
        "weighted_with_offsets": table(sm.Logit(y[copies], x[copies], offset=offsets[copies]), groups[copies])
        | influence(glm(y[kept], x[kept], **weighted))
        | {
            "null": glm(y[kept], x[kept, :1], **weighted).llf,
            "sampling": glm(y[kept], x[kept], "HC0", **weighted).bse * np.sqrt(kept.sum() / (kept.sum() - 1)),
        },
        "no_intercept": table(bare, groups) | effects(bare),
        "multinomial": table(multinomial, groups) | effects(multinomial),
        "weighted_multinomial": table(repeated, groups[copies]) | effects(repeated),
    }


def measures(data: Figures) -> Figures:
    y, classes, weights = data["y"], data["classes"], data["weights"]
    weighted = {"sample_weight": weights * 0.7}
    scores = (data["x"][:, 0] * 2).round() / 2
    p = scipy.special.expit(scores).round(1)
    three = scipy.special.softmax(np.outer(scores, [0, 1, -0.6]), axis=1)
    predicted = np.where(data["x"][:, 2] > 0, 0, three.argmax(axis=1))
    copies = np.repeat(np.arange(ROWS), weights)
    precision, recall, _ = metrics.precision_recall_curve(y, scores, **weighted)
    return {
        "scores": scores,
        "p": p,
        "predicted": predicted,
        "accuracy": metrics.accuracy_score(classes, predicted, **weighted),
        "balanced_accuracy": metrics.balanced_accuracy_score(classes, predicted, **weighted),
        "macro_f1": metrics.f1_score(classes, predicted, average="macro", **weighted),
        "confusion": metrics.confusion_matrix(classes, predicted, **weighted).T,
        "by_class": metrics.precision_recall_fscore_support(classes, predicted, **weighted)[:3],
        "log_loss": [metrics.log_loss(y, p, **weighted), metrics.log_loss(classes, three, **weighted)],
        "brier": [metrics.brier_score_loss(y, p, **weighted), metrics.brier_score_loss(classes, three, **weighted)],
        "auc": metrics.roc_auc_score(y, scores, **weighted),
        "average_precision": metrics.average_precision_score(y, scores, **weighted),
        "roc": metrics.roc_curve(y, scores, drop_intermediate=False, **weighted)[:2],
        "precision_recall": [precision[::-1], recall[::-1]],
        "calibration": calibration_curve(y[copies], p[copies], n_bins=4),
        "platt": -np.array(_sigmoid_calibration(scores, y, **weighted)),
    }


def main() -> None:
    data = generate()
    figures = {
        "versions": {tool.__name__: tool.__version__ for tool in (statsmodels, scipy, sklearn)},
        "data": data,
        **inference(data),
        "metrics": measures(data),
    }
    text = json.dumps(figures, default=lambda array: array.tolist())
    rounded = json.loads(text, parse_float=lambda number: float(f"{float(number):.12g}"))
    parts = []
    for name, part in rounded.items():
        lines = ",\n".join(f'  "{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in part.items())
        parts.append(f' "{name}": {{\n{lines}\n }}')
    Path(__file__).with_suffix(".json").write_text("{\n" + ",\n".join(parts) + "\n}\n")


if __name__ == "__main__":
    main()
