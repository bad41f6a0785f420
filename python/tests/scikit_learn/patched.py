"""A pytest plugin that runs scikit-learn's own tests on the stand-ins.

    PYTHONPATH=python/tests/scikit_learn pytest -p patched --pyargs sklearn.linear_model.tests.test_logistic

A function counts as passed if none of its cases fails, and it has used a stand-in. `others.txt` has to list exactly the rest.
"""

from collections import Counter, defaultdict
from pathlib import Path

import pytest
from sklearn import linear_model

import logitron.sklearn
from logitron import _logitron

LEAST_PASSED = 60
LINES = Path(__file__).with_name("others.txt").read_text(encoding="utf-8").splitlines()
OTHERS = dict(line.split(": ", 1) for line in LINES if line and not line.startswith("#"))

calls, fits, outcomes = Counter(), Counter(), defaultdict(set)


def pytest_configure():
    for name in logitron.sklearn.__all__:
        setattr(linear_model, name, getattr(logitron.sklearn, name))


@pytest.fixture(autouse=True)
def count_calls(request, monkeypatch):
    def count(owner, name, counts):
        call = getattr(owner, name)

        def counted(*arguments, **keywords):
            counts[request.node.originalname] += 1
            return call(*arguments, **keywords)

        monkeypatch.setattr(owner, name, counted)

    count(_logitron, "fit_arrays", fits)
    for name in logitron.sklearn.__all__:
        count(getattr(logitron.sklearn, name), "_validate_params", calls)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    report = yield
    outcomes[item.originalname].add(report.outcome)
    if report.failed and item.originalname in OTHERS:
        report.outcome, report.wasxfail = "skipped", OTHERS[item.originalname]
    return report


def pytest_sessionfinish(session):
    passed = {name for name, own in outcomes.items() if "failed" not in own and calls[name]}
    solved = sum(fits[name] > 0 for name in passed)
    print(f"\n{len(passed)} of {len(outcomes)} functions pass; {solved} of those reach the solver, in {fits.total()} fits")
    mislisted = (outcomes.keys() - passed) ^ OTHERS.keys()
    if mislisted or len(passed) < LEAST_PASSED:
        print("others.txt is wrong about:", *sorted(mislisted), sep="\n")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
