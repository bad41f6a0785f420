"""The stand-ins, against scikit-learn's own classes at a tight tolerance."""

import pickle
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.datasets import load_breast_cancer, make_classification
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from logitron.sklearn import LogisticRegression, LogisticRegressionCV

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")
TIGHT = {"tol": 1e-11, "max_iter": 100_000}


def problem(classes=2, rows=150):
    return make_classification(rows, 6, n_informative=4, n_redundant=0, n_classes=classes, flip_y=0.1, random_state=0)


def assert_same_fit(ours, theirs, tolerance=1e-6):
    assert_array_equal(ours.classes_, theirs.classes_, strict=True)
    assert_allclose(ours.coef_, theirs.coef_, atol=tolerance, strict=True)
    assert_allclose(ours.intercept_, theirs.intercept_, atol=tolerance, strict=True)


@pytest.mark.parametrize("estimator", [LogisticRegression(), LogisticRegression(max_iter=5), LogisticRegressionCV(cv=3)], ids=str)
def test_scikit_learns_checks_pass(estimator):
    with warnings.catch_warnings(action="ignore"):
        results = check_estimator(estimator, on_fail=None)
    failed = {result["check_name"]: result["exception"] for result in results if result["status"] == "failed"}
    assert len(results) > 50 and not failed


@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize(
    "settings",
    [
        {"solver": "newton-cholesky", "C": 0.1},
        {"solver": "newton-cholesky", "C": np.inf},
        {"solver": "newton-cholesky", "fit_intercept": False, "class_weight": "balanced"},
        {"solver": "newton-cholesky", "class_weight": {0: 3}},
        {"solver": "saga", "l1_ratio": 0.4, "C": 0.05},
    ],
    ids=str,
)
def test_the_objective_is_scikit_learns(classes, settings):
    (X, y), weights = problem(classes), 1 + np.arange(150) % 3 / 2
    ours = LogisticRegression(**settings).fit(X, y, weights)
    assert_same_fit(ours, linear_model.LogisticRegression(**settings, **TIGHT).fit(X, y, weights))
    assert ours.proof_.is_proved and ours.proof_.gap <= 1e-10


@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_liblinear_penalises_the_intercept(l1_ratio, storage):
    X, y = problem()
    settings = {"solver": "liblinear", "C": 0.2, "l1_ratio": l1_ratio, "intercept_scaling": 2}
    theirs = linear_model.LogisticRegression(**settings, tol=1e-9, max_iter=1000).fit(X + 3, y)
    assert_same_fit(LogisticRegression(**settings).fit(storage(X + 3), y), theirs, 1e-5)


def with_duplicates(X):
    halves = sparse.csr_array(X / 2)
    return sparse.csr_array((np.repeat(halves.data, 2), np.repeat(halves.indices, 2), 2 * halves.indptr), X.shape)


def with_long_indices(X):
    matrix = sparse.csc_array(X)
    matrix.indices, matrix.indptr = matrix.indices.astype(np.int64), matrix.indptr.astype(np.int64)
    return matrix


@pytest.mark.parametrize(
    "storage",
    [
        np.asfortranarray,
        lambda X: np.repeat(X[::-1], 2, axis=1)[::-1, ::2],
        lambda X: X.astype(">f8"),
        lambda X: np.frombuffer(b"." + X.tobytes(), offset=1).reshape(X.shape),
        sparse.csr_matrix,
        sparse.coo_array,
        with_duplicates,
        with_long_indices,
    ],
)
def test_every_storage_gives_the_same_fit(storage):
    X, y = problem(3)
    assert_same_fit(LogisticRegression().fit(storage(X), y), LogisticRegression().fit(X, y), 1e-9)


@pytest.mark.parametrize("rows", [150, 60_000])
def test_single_precision_stays_single(rows):
    X, y = problem(rows=rows)
    single = LogisticRegression().fit(X.astype(np.float32), y)
    assert single.coef_.dtype == single.intercept_.dtype == np.float32
    assert_allclose(single.coef_, LogisticRegression().fit(X, y).coef_, atol=3e-3)


@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], [-1.0, 1.0], np.array([3, 2**63], np.uint64), np.int8([7, 9])])
def test_labels_keep_their_type(labels):
    X, y = problem()
    y = np.asarray(labels)[y]
    assert_same_fit(LogisticRegression().fit(X, y), linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT).fit(X, y))


def test_unscaled_columns_reach_the_optimum_by_default():
    X, y = load_breast_cancer(return_X_y=True)
    model = LogisticRegression().fit(X, y)
    gradient = X.T @ (model.predict_proba(X)[:, 1] - y) + model.coef_[0]
    assert np.abs(gradient).max() < 1e-6


def test_a_fit_that_stops_short_warns_with_the_cause():
    X, y = load_breast_cancer(return_X_y=True)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        assert LogisticRegression(max_iter=1).fit(X, y).proof_.termination == "IterationLimit"
    with pytest.warns(ConvergenceWarning, match="no finite fit.*`C`"):
        assert_array_equal(LogisticRegression(C=np.inf).fit([[0], [1], [2], [3]], [0, 0, 1, 1]).predict([[0], [3]]), [0, 1])


def test_a_warm_start_begins_at_the_attributes():
    X, y = problem(3)
    model = LogisticRegression(warm_start=True).fit(X, y)
    assert model.n_iter_[0] > 1 and model.fit(X, y).n_iter_[0] <= 1


@pytest.mark.parametrize("intercept", [True, False])
def test_a_class_without_weight_stays_in_the_model(intercept):
    X, y = problem(3)
    ours = LogisticRegression(fit_intercept=intercept).fit(X, y, y != 1)
    with warnings.catch_warnings(action="ignore"):
        theirs = linear_model.LogisticRegression(fit_intercept=intercept, **TIGHT).fit(X, y, y != 1)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-5)


@pytest.mark.parametrize("rows", [150, 50_000])
@pytest.mark.parametrize("classes", [2, 3])
@pytest.mark.parametrize("settings", [{}, {"refit": False, "l1_ratios": (0,)}, {"use_legacy_attributes": False}], ids=str)
def test_cross_validation_has_scikit_learns_attributes(rows, classes, settings):
    X, y = problem(classes, rows)
    settings |= {"Cs": np.array([100, 0.1, 10]) / rows, "cv": KFold(2), "scoring": "neg_log_loss", "solver": "newton-cholesky"}
    ours, theirs = LogisticRegressionCV(**settings).fit(X, y), linear_model.LogisticRegressionCV(**settings, tol=1e-9).fit(X, y)
    assert_same_fit(ours, theirs, 1e-4)
    assert_array_equal(ours.C_, theirs.C_, strict=True)
    assert_array_equal(ours.l1_ratio_, theirs.l1_ratio_)
    assert ours.n_iter_.shape == theirs.n_iter_.shape
    for own, other in [(ours.scores_, theirs.scores_), (ours.coefs_paths_, theirs.coefs_paths_)]:
        if isinstance(other, dict):
            assert own.keys() == other.keys()
            own, other = np.array(list(own.values())), np.array(list(other.values()))
        assert_allclose(own, other, atol=1e-4, strict=True)


@pytest.mark.parametrize(
    "wrapped",
    [
        lambda model: make_pipeline(StandardScaler(), model),
        lambda model: GridSearchCV(model, {"C": [0.01, 1]}, scoring="neg_log_loss", n_jobs=2),
        lambda model: make_pipeline(SelectFromModel(model), clone(model)),
        OneVsRestClassifier,
        CalibratedClassifierCV,
    ],
)
def test_it_works_within_other_estimators_and_pickles(wrapped):
    X, y = problem(3)
    ours = pickle.loads(pickle.dumps(wrapped(LogisticRegression()).fit(X, y)))
    theirs = wrapped(linear_model.LogisticRegression(solver="newton-cholesky", **TIGHT)).fit(X, y)
    assert_allclose(ours.predict_proba(X), theirs.predict_proba(X), atol=1e-6)
