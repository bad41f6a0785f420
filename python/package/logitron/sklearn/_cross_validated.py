"""The stand-in for `LogisticRegressionCV`."""

import copy
import inspect
import warnings
from collections.abc import Callable
from numbers import Integral, Real
from typing import Any, Self

import joblib
import numpy as np
from numpy.typing import NDArray
from sklearn import get_config, linear_model
from sklearn.metrics import get_scorer
from sklearn.model_selection import check_cv
from sklearn.utils.metadata_routing import process_routing
from sklearn.utils.validation import _check_method_params

from .._arrays import Fits, Floats
from .._reports import Proof
from ._logistic import LogisticRegression
from ._objective import Objective, named_penalty, pass_over_callbacks, warn_of_change


class LogisticRegressionCV(linear_model.LogisticRegressionCV):  # type: ignore[misc]
    """scikit-learn's `LogisticRegressionCV`, with every fit at its optimum. See `LogisticRegression` here.

    `proof_` is that of the refit, or None without one. The folds are fitted in turn, each on all threads or on `n_jobs`.
    """

    proof_: Proof | None
    set_callbacks = pass_over_callbacks

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fits a path on each fold, and chooses the penalty that scores best."""
        self._validate_params()
        given_ratios, scoring, is_legacy = self._l1_ratios(), self._scoring(), self._has_legacy_attributes()
        ratios = np.array([0.0] if given_ratios is None else given_ratios, dtype=float)
        if (penalty := getattr(self, "penalty", None)) in ("l1", "l2"):
            ratios[:] = penalty == "l1"
        Cs = np.logspace(-4, 4, int(self.Cs)) if isinstance(self.Cs, Integral) else np.asarray(self.Cs)
        if Cs.ndim != 1 or len(Cs) == 0 or not (Cs > 0).all():
            raise ValueError(f"Cs must be a count, or a list of positive numbers; got {self.Cs!r}")
        objective = Objective(self, X, y, sample_weight, [np.float64])
        classes = objective.list_classes()
        split_params, score_params = self._routed(objective.sample_weight, params)
        folds = list(check_cv(self.cv, objective.y, classifier=True).split(objective.X, objective.y, **split_params))
        threads = None if self.n_jobs is None else joblib.effective_n_jobs(self.n_jobs)

        # Each has an axis for the fold, the ratio and C.
        scores = np.empty((len(folds), len(ratios), len(Cs)))
        iterations = np.empty(scores.shape, dtype=np.int32)
        paths = np.empty((*scores.shape, len(classes) if len(classes) > 2 else 1, objective.X.shape[1] + self.fit_intercept))
        rising = np.argsort(Cs)
        for fold, (train, test) in enumerate(folds):
            score = self._scorer(scoring, objective, test, score_params)
            for place, ratio in enumerate(ratios):
                fits = objective.fit(Cs[rising].tolist(), ratio, np.arange(len(objective.y))[train], threads=threads)
                paths[fold, place, rising] = self._joined(fits)
                iterations[fold, place, rising] = [proof.iterations for proof in fits.proofs]
                scores[fold, place] = [score(C, joined) for C, joined in zip(Cs, paths[fold, place], strict=True)]

        if self.refit:
            ratio_place, C_place = best_places(scores.sum(axis=0))
            C, ratio = Cs[C_place], ratios[ratio_place]
            fits = objective.fit([C], ratio, threads=threads)
            joined, self.proof_ = self._joined(fits)[0], fits.proofs[0]
        else:
            ratio_places, C_places = np.array([best_places(own) for own in scores]).T
            C, ratio = Cs[C_places].mean(), ratios[ratio_places].mean()
            joined, self.proof_ = paths[np.arange(len(folds)), ratio_places, C_places].mean(axis=0), None

        self.classes_, self.Cs_ = classes, Cs
        self.coef_, self.intercept_ = self._parted(joined)
        self.l1_ratios_ = np.asarray([None] if given_ratios is None else given_ratios)
        self.C_: Any = float(C)
        self.l1_ratio_: Any = float(ratio)
        self.scores_: Any = scores
        self.coefs_paths_: Any = paths
        self.n_iter_ = iterations
        if is_legacy:
            self._to_legacy_attributes(has_ratios=given_ratios is not None)
        return self

    def _l1_ratios(self) -> Any:
        """None stands for a ridge, with no axis for the ratios in the legacy attributes."""
        ratios, penalty = self.l1_ratios, named_penalty(self)
        if isinstance(ratios, str):
            warn_of_change("The default value for l1_ratios will change from None to (0.0,) in scikit-learn 1.10")
            ratios = None
        elif ratios is None and penalty == "deprecated":
            warn_of_change("'l1_ratios=None' was deprecated in version 1.8 of scikit-learn: set it to (0,)")
        if penalty in ("l1", "l2") and ratios is not None:
            warnings.warn(f"l1_ratios parameter is only used when penalty is 'elasticnet'. Got (penalty={penalty})", stacklevel=3)
        is_valid = ratios is not None and len(ratios) > 0 and all(isinstance(own, Real) and 0 <= float(own) <= 1 for own in ratios)
        if not is_valid and (ratios is not None or penalty == "elasticnet"):
            raise ValueError(f"l1_ratios must be an array-like of numbers between 0 and 1; got (l1_ratios={ratios!r})")
        return ratios

    def _scoring(self) -> Any:
        if self.scoring != "warn":
            return self.scoring
        warn_of_change("The default value of the parameter 'scoring' will change from accuracy to 'neg_log_loss' in scikit-learn 1.11")
        return None

    def _has_legacy_attributes(self) -> bool:
        choice = getattr(self, "use_legacy_attributes", False)
        if choice == "warn":
            warn_of_change("The default value of use_legacy_attributes will change from True to False in scikit-learn 1.10")
        return bool(choice)

    def _routed(self, sample_weight: Any, params: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """The arguments for the splitter, and for the scorer."""
        if get_config()["enable_metadata_routing"]:
            routed = process_routing(self, "fit", sample_weight=sample_weight, **params)
            return routed.splitter.split, routed.scorer.score
        if params:
            raise ValueError(f"passing {sorted(params)} to fit is only supported if enable_metadata_routing=True")
        return {}, {} if sample_weight is None else {"sample_weight": sample_weight}

    def _scorer(self, scoring: Any, objective: Objective, test: Any, params: dict[str, Any]) -> Callable[[float, Floats], float]:
        """What gives a model's score on the test rows, from its C and its coefficients."""
        X, y = objective.X[test], objective.y[test]
        model = LogisticRegression(solver=self.solver)
        model.classes_ = objective.list_classes()
        params = _check_method_params(objective.X, params=params, indices=test)
        if scoring is None and objective.sample_weight is not None:
            params = {"sample_weight": objective.sample_weight[test]}
        scorer = get_scorer(scoring or "accuracy")
        # The test rows may lack a class.
        takes = inspect.signature(scorer._score_func).parameters if hasattr(scorer, "_score_func") else {}
        if "labels" in takes:
            event = {"pos_label": model.classes_[1]} if "pos_label" in takes and len(model.classes_) == 2 else {}
            scorer = copy.copy(scorer)
            scorer._kwargs = {"labels": model.classes_} | event | scorer._kwargs

        def score(C: float, joined: Floats) -> float:
            model.C, (model.coef_, model.intercept_) = C, self._parted(joined)
            return float(model.score(X, y, **params) if scoring is None else scorer(model, X, y, **params))

        return score

    def _joined(self, fits: Fits) -> Floats:
        """With any intercept as the last coefficient."""
        return np.dstack([fits.coefficients, fits.intercepts]) if self.fit_intercept else fits.coefficients

    def _parted(self, joined: Floats) -> tuple[Floats, Floats]:
        return (joined[:, :-1], joined[:, -1]) if self.fit_intercept else (joined, np.zeros(len(joined)))

    def _to_legacy_attributes(self, has_ratios: bool) -> None:
        """They go by class, and have C before the ratio."""

        def by_fold(values: NDArray[Any]) -> NDArray[Any]:
            return values.swapaxes(1, 2) if has_ratios else values[:, 0]

        scored = self.classes_[-len(self.coef_) :]
        self.coefs_paths_ = {label: by_fold(self.coefs_paths_[:, :, :, place]) for place, label in enumerate(scored)}
        self.scores_ = {label: by_fold(self.scores_).copy() for label in scored}
        self.n_iter_ = by_fold(self.n_iter_)[np.newaxis]
        self.C_ = np.full(len(scored), self.C_)
        self.l1_ratio_ = np.full(len(scored), self.l1_ratio_ if has_ratios or not self.refit else None)


def best_places(scores: Floats) -> tuple[int, int]:
    """Of the ratio and of C. A tie goes to the first C, and then to the first ratio."""
    C_place, ratio_place = divmod(int(scores.T.argmax()), len(scores))
    return ratio_place, C_place
