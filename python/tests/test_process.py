"""Memory, threads, interrupts and forks."""

import multiprocessing
import os
import signal
import threading
import time
import tracemalloc

import joblib
import numpy as np
import pytest
from scipy import sparse
from threadpoolctl import threadpool_info, threadpool_limits

import logitron
from logitron import _jobs
from logitron.sklearn import LogisticRegression


def problem(rows=20_000, columns=40):
    random = np.random.default_rng(0)
    X = random.normal(size=(rows, columns))
    return X, (X[:, 0] + random.logistic(size=rows) > 0).astype(int)


def fitted():
    return LogisticRegression().fit(*problem()).coef_.tolist()


@pytest.mark.parametrize("storage", [np.array, np.asfortranarray, np.float32, sparse.csr_array])
def test_numpy_makes_no_copy_of_the_matrix(storage):
    X, y = problem()
    matrix = storage(X)
    tracemalloc.start()
    LogisticRegression().fit(matrix, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 10


@pytest.fixture
def press_ctrl_c():
    """Another thread sends the signal, which also shows that a job does not hold the GIL."""
    # A shell starts its background commands with the signal ignored.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda delay: threading.Timer(delay, os.kill, [os.getpid(), signal.SIGINT]).start()
    signal.signal(signal.SIGINT, before)


def test_ctrl_c_ends_a_fit_and_its_thread(press_ctrl_c):
    X, y = problem(2000, 200)
    press_ctrl_c(0.3)
    with pytest.raises(KeyboardInterrupt):
        logitron.lasso_path(X, y, l1=np.geomspace(1e-2, 1e-5, 10_000))
    for worker in threading.enumerate():
        if worker.name == "logitron":
            worker.join(60)
            assert not worker.is_alive()


def test_a_job_that_cannot_stop_does_not_hold_up_ctrl_c(press_ctrl_c):
    is_released = threading.Event()
    press_ctrl_c(0.1)
    with pytest.raises(KeyboardInterrupt):
        _jobs.run(lambda job: is_released.wait())
    is_released.set()


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_has_threads_of_its_own():
    expected = fitted()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.apply_async(fitted).get(120) == expected


def own_threads():
    return next(library["num_threads"] for library in threadpool_info() if library["user_api"] == "logitron")


def test_threadpoolctl_and_joblib_limit_the_threads():
    before, expected = own_threads(), fitted()
    with threadpool_limits(1):
        assert own_threads() == 1 and fitted() == expected and (os.getpid(), 1) in _jobs.pools
    assert own_threads() == before
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(_jobs.threads)()]) == [1]


def test_a_long_job_can_show_its_progress(capsys):
    _jobs.run(lambda job: time.sleep(0.5))
    assert capsys.readouterr().err == ""
    _jobs.run(lambda job: time.sleep(0.5), progress=True)
    assert "fitting" in capsys.readouterr().err


def corrupted(part, value):
    matrix = sparse.csr_array(np.arange(1.0, 9).reshape(4, 2))
    getattr(matrix, part)[-1] = value
    return matrix


@pytest.mark.parametrize(
    "X",
    [
        [[np.nan], [1], [2], [3]],
        np.full((4, 2), np.inf),
        np.ones((3, 2)),
        np.ones((4, 2, 2)),
        np.ones((4, 2), complex),
        np.ma.masked_equal(np.eye(4), 1),
        corrupted("indices", -1),
        corrupted("indices", 10**9),
        corrupted("indptr", 10**9),
        sparse.csr_array((4, 2**40)),
    ],
)
def test_a_bad_matrix_is_a_typed_error(X):
    with pytest.raises(logitron.Error):
        logitron.lasso_path(X, [0, 1, 0, 1])
