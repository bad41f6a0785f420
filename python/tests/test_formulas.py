"""The native calls."""

import datetime
import decimal
import json
import os
import pickle
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn import linear_model, metrics
from sklearn.datasets import load_iris

import logitron

FORMULA = "left ~ plan + s(months) + log(spend) + ridge(words(note))"
TRIAL = {"arm": ["control", "drug"], "cured": [10, 30], "patients": [40, 40]}


def command(*arguments):
    """The Rust program if LOGITRON_COMMAND names it, and else the package's own."""
    program = [os.environ["LOGITRON_COMMAND"]] if "LOGITRON_COMMAND" in os.environ else [sys.executable, "-m", "logitron"]
    return json.loads(subprocess.check_output([*program, *map(str, arguments), "--json"]))


def test_one_file_goes_between_python_and_rust(root, customers, tmp_path):
    file = root / "examples/data/customers.csv"
    here = logitron.fit(FORMULA, customers, impute=True)
    here.save(tmp_path / "here.json")
    assert_array_equal(command("predict", tmp_path / "here.json", file)["probabilities"], here.probabilities(customers))

    command("fit", file, "--formula", FORMULA, "--impute", "--save", tmp_path / "there.json")
    there = logitron.load(tmp_path / "there.json")
    assert_array_equal(command("predict", tmp_path / "there.json", file)["probabilities"], there.probabilities(customers))
    assert_allclose(there.probability(customers), here.probability(customers), atol=1e-9)


def test_every_source_gives_the_same_model(root, customers, tmp_path):
    customers.to_parquet(tmp_path / "customers.parquet")
    sources = [
        root / "examples/data/customers.csv",
        str(tmp_path / "customers.parquet"),
        customers.set_index(customers.index[::-1].rename("key")),
        customers.convert_dtypes(),
        customers.assign(unused=[1, "mixed"] * 150),
        pl.from_pandas(customers),
        pa.table(customers),
        customers.to_dict("list"),
        customers.set_index(customers.index[::-1]).to_dict(),
        customers.assign(unused=[1, "mixed"] * 150, band=pd.qcut(customers["months"], 3)),
        pl.from_pandas(customers).with_columns(unused=None),
        customers.to_dict("records"),
        dict(customers.items()),
    ]
    model = logitron.fit(FORMULA, customers, impute=True)
    for source in sources:
        assert_array_equal(logitron.fit(FORMULA, source, impute=True).probability(source), model.probability(customers))
    assert model.probability(customers.iloc[7].to_dict()) == model.probability(customers.iloc[7]) == model.probability(customers)[7]
    with pytest.raises(logitron.DataError, match="different indexes"):
        model.probability(dict(customers.items()) | {"plan": customers["plan"][::-1]})


def test_categories_and_periods_are_levels():
    months = pd.period_range("2025-01", periods=2, freq="M").repeat(3)
    table = pd.DataFrame({"shop": pd.Categorical([10, 20, 35] * 2), "month": months, "y": [0, 1, 0, 1, 1, 0]})
    model = logitron.fit("y ~ shop + factor(month)", table, l2=0.1)
    assert list(model.coefficients)[1:] == ["shop=10", "shop=20", "shop=35", "month=2025-01", "month=2025-02"]
    assert model.probability({"shop": 20, "month": "2025-01"}) == model.probability(table)[1]


@pytest.mark.parametrize("source", [dict, pd.DataFrame, pl.DataFrame])
def test_long_identifiers_stay_distinct_as_decimals(source):
    ids = [90071992547409921, 90071992547409922]
    table = {"shop": [decimal.Decimal(f"{own}.00") for own in ids * 2], "y": [0, 1, 0, 1]}
    model = logitron.fit("y ~ factor(shop)", source(table), l2=0.1)
    assert list(model.coefficients)[1:] == [f"shop={own}" for own in ids]


def test_the_index_is_no_column_and_predictions_go_row_for_row(customers):
    shuffled = customers.sample(frac=1, random_state=0).rename_axis("key")
    model = logitron.fit("left ~ . - note", shuffled, impute=True)
    assert not any("key" in name for name in model.coefficients)
    assert_array_equal(model.probability(shuffled), model.probability(customers)[shuffled.index])
    assert model.predict(customers[:0]).shape == (0,)


def test_dates_and_lists_are_the_same_from_arrow_and_from_records():
    days = [datetime.date(2025, 1, 1) + datetime.timedelta(7 * row) for row in range(40)]
    columns = {"day": days, "vector": [[row % 3 / 2, row % 5 / 4, 0.5] for row in range(40)], "y": [row % 7 < 3 for row in range(40)]}
    models = [logitron.fit("y ~ month(day) + vector", table, l2=0.1) for table in (columns, pl.DataFrame(columns))]
    assert models[0].coefficients == models[1].coefficients


@pytest.mark.parametrize("labels", [[False, True], [0, 1], [2.5, 7.0], ["no", "yes"], ["0", "1"], ["01", "02"], ["False", "True"]])
@pytest.mark.parametrize("source", [dict, pd.DataFrame, pl.DataFrame, pa.table, lambda table: pd.DataFrame(table).to_dict("records")])
def test_labels_come_back_as_they_went_in(labels, source):
    table = {"x": [1, 2, 3, 4], "y": np.repeat(labels, 2)}
    model = pickle.loads(pickle.dumps(logitron.fit("y ~ x", source(table), l2=0.01, event=table["y"][0])))
    assert model.predict(table).tolist() == table["y"].tolist() and type(model.event) is type(labels[0])
    assert model.event == labels[0] and model.coefficients["x"] < 0
    assert_allclose(model.probability(table, of=labels[1]), 1 - model.probability(table))


def test_a_two_by_two_table_has_its_closed_form():
    fit = logitron.infer("cured ~ arm", TRIAL, trials="patients")
    assert_allclose(fit.table()["estimate"], [-np.log(3), np.log(9)])
    assert_allclose(fit.table().to_pandas()["std. error"][1], np.sqrt(2 / 10 + 2 / 30))
    assert_allclose(fit.risk_ratios("arm")["risk ratio"], [3])
    assert_allclose(fit.odds_ratios("arm", against="drug")["odds ratio"], [1 / 9])
    assert_allclose(fit.risk_differences("arm")["estimate"], [0.5])
    assert_allclose(fit.effects()["estimate"], [0.5])
    assert_allclose(fit.model.probability({"arm": "drug"}), [0.75])
    assert fit.term_tests()["df"] == [1] and fit.aic == 4 - 2 * fit.log_likelihood


def test_the_label_alone_gives_a_model(customers):
    model = logitron.fit("left", customers, exclude="note")
    assert model.formula.startswith("left ~ ridge(plan) + s(months)") and "note" not in model.formula
    assert model.own_penalties["ridge(plan)"]["deviation"] > 0
    assert sum(model.guesses({"plan": "new", "months": 3, "spend": None}).values()) == 2


def test_the_report_is_scikit_learns(customers):
    model = pickle.loads(pickle.dumps(logitron.tune("left ~ plan + months + words(note)", customers, impute=True)))
    report, truth, risks = model.evaluate(customers), customers["left"] == "yes", model.probability(customers)
    expected = [measure(truth, risks) for measure in (metrics.log_loss, metrics.brier_score_loss, metrics.roc_auc_score)]
    assert_allclose([report.log_loss, report.brier_score, report.auc], expected)
    assert model.penalty[1] > 0 and model.proof.is_proved
    careful = model.with_threshold(report.threshold_for(recall=0.95))
    assert metrics.recall_score(truth, careful.predict(customers) == "yes") >= 0.95
    assert "slow" in model.reasons({"plan": "plus", "months": 20, "note": "slow"}, 1)[0][0][0]


OPTIONS = {
    "event": "no",
    "trials": "n",
    "impute": True,
    "drop_incomplete": True,
    "allow_imputed": True,
    "average_unseen": True,
    "pool_rare": 90,
    "exclude": ["plan"],
    "missing": ["basic"],
    "merge_spellings": True,
    "weight": "months",
    "weights_are": "sampling",
    "balanced": True,
    "link": "probit",
    "ordinal": True,
    "order": ["yes", "no"],
    "strata": "months",
    "stratum_weights": True,
    "row_counts": True,
    "firth": True,
    "l1": 0.02,
    "l2": 0.5,
    "raw_units": True,
    "group_terms": True,
    "bounds": {"months": (0, None)},
    "penalty_factors": {"months": 0},
    "tolerance": 0.1,
    "max_iterations": 1,
}


@pytest.mark.parametrize("name", sorted(logitron.Options.__optional_keys__ - {"progress"}))
def test_no_option_is_ignored(customers, name):
    def outcome(**options):
        try:
            if name == "allow_imputed":
                return str(logitron.infer("left ~ spend", customers, impute=True, **options))
            model = logitron.fit("left ~ plan + months" + " + spend" * (name in ("impute", "drop_incomplete")), table, **{"l2": 0.01} | options)
            return model.coefficients, model.probability(table.assign(plan="new") if name == "average_unseen" else table).tolist()
        except logitron.Error as error:
            return str(error)

    table = customers.assign(plan=customers["plan"].mask(customers.index == 0, "BASIC")) if name == "merge_spellings" else customers
    assert outcome() != outcome(**{name: OPTIONS[name]})


def test_tuning_takes_its_own_folds(customers):
    table = customers.assign(shop=customers.index % 10)
    plain = logitron.tune("left ~ plan + months", table, l1_ratio=1)
    assert plain.penalty[0] > 0 and plain.penalty[1] == 0 and "<svg" in str(plain.tuning_plot())
    for keywords in [{"folds": 3}, {"seed": 9}, {"groups": "shop"}, {"time": "shop"}, {"one_standard_error": True}]:
        assert str(logitron.tune("left ~ plan + months", table, l1_ratio=1, **keywords)) != str(plain), keywords


def test_errors_are_typed_and_name_keywords(customers, tmp_path):
    with pytest.raises(logitron.SeparationError, match="`tune`.*`firth=True`"):
        logitron.fit("y ~ x", {"x": [1, 2, 3, 4], "y": [0, 0, 1, 1]})
    with pytest.raises(logitron.DataError, match="`spend`.*`impute") as caught:
        logitron.fit("left ~ spend", customers)
    assert pickle.loads(pickle.dumps(caught.value)).row == customers["spend"].isna().argmax()
    with pytest.raises(logitron.AmbiguousError, match="event"):
        logitron.fit("plan ~ months", customers[customers["plan"] != "team"]).probability(customers)
    with pytest.raises(logitron.FileError):
        logitron.load(tmp_path / "absent.json")
    with pytest.raises(logitron.DataError, match="`spnd`|`spend`"):
        logitron.fit("left ~ months", customers).predict([{"months": 1, "spend": 2}, {"months": 1, "spnd": 2}])
    with pytest.raises(TypeError, match="l3"):
        logitron.fit("left ~ months", customers, l3=1)


def test_users_text_stays_text_in_a_notebook():
    level = "=<script>alert(1)</script>"
    fit = logitron.infer("cured ~ arm", TRIAL | {"arm": ["<b>", level]}, trials="patients")
    assert fit.table()["term"][1] == f"arm={level}"
    for page in [fit._repr_html_(), fit.table()._repr_html_(), fit.model._repr_html_(), fit.curve("arm").plot()._repr_svg_()]:
        tree = ElementTree.fromstring(page)
        assert "<script>" in "".join(tree.itertext()) and not any("script" in node.tag for node in tree.iter())


@pytest.mark.parametrize("storage", [np.array, sparse.csr_array])
def test_each_point_of_a_lasso_path_is_sagas_fit(storage):
    X, y = load_iris(return_X_y=True)
    X, y = (X - X.mean(axis=0))[50:], np.array(["", "versicolor", "virginica"])[y[50:]]
    path = logitron.lasso_path(storage(X), y, points=8)
    assert path.classes.tolist() == ["versicolor", "virginica"] and not path.coefficients[0].any()
    theirs = linear_model.LogisticRegression(C=1 / (100 * path.l1[2]), l1_ratio=1, solver="saga", tol=1e-10, max_iter=10**5).fit(X, y)
    assert_allclose(path.coefficients[2], theirs.coef_, atol=1e-3, strict=True)


def test_it_needs_neither_pandas_nor_scikit_learn(root):
    blocked = "import sys; sys.modules.update(dict.fromkeys(['pandas', 'sklearn', 'scipy', 'pyarrow'])); import logitron"
    script = f"{blocked}; print(logitron.fit('left', 'examples/data/customers.csv'), logitron.lasso_path([[0], [1], [2]], [0, 1, 1]))"
    assert "ridge(plan)" in subprocess.check_output([sys.executable, "-c", script], cwd=root, text=True)


def test_the_manuals_examples_run(root, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(root / "examples")
    monkeypatch.chdir(tmp_path)
    for page in ["docs/python.md", "README.md", "python/README.md"]:
        examples = re.findall(r"```python\n(.*?)```", (root / page).read_text(encoding="utf-8"), re.DOTALL)
        assert examples, page
        exec("".join(examples), {})  # noqa: S102
