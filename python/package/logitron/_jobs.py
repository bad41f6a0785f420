"""Threads, interrupts and progress: how a call into Rust lives in a Python process."""

import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, TypeVar

import threadpoolctl

from ._logitron import VERSION, Job, Pool

R = TypeVar("R")

POLL_SECONDS = 0.1
# An interrupted job ends at its next step. If that takes longer than this, it ends in the background.
GRACE_SECONDS = 0.5

# By process id and number of threads, since a forked child has none of its parent's threads.
pools: dict[tuple[int, int], Pool] = {}
CORES = Pool.cores()


class Controller(threadpoolctl.LibController):  # type: ignore[misc]
    """Lets `threadpool_limits` reach the package's threads."""

    user_api = internal_api = "logitron"
    filename_prefixes = ("_logitron",)
    limit: int | None = None

    def get_num_threads(self) -> int:
        return threads()

    def set_num_threads(self, num_threads: int) -> None:
        Controller.limit = None if num_threads == default_threads() else max(num_threads, 1)

    def get_version(self) -> str:
        return VERSION

    def set_additional_attributes(self) -> None:
        """There are none."""


threadpoolctl.register(Controller)


def default_threads() -> int:
    """joblib tells its workers their share of the cores by OpenMP's variable."""
    told = (os.environ.get(name, "").partition(",")[0].strip() for name in ("RAYON_NUM_THREADS", "OMP_NUM_THREADS"))
    return min([CORES, *(int(count) for count in told if count.isdecimal() and int(count) > 0)])


def threads() -> int:
    return min(Controller.limit or default_threads(), CORES)


def new_job(most_threads: int | None = None) -> Job:
    key = (os.getpid(), min(threads(), most_threads or CORES))
    if key not in pools:
        pools[key] = Pool(key[1])
    return Job(pools[key])


def run(call: Callable[..., R], *arguments: Any, progress: bool = False, most_threads: int | None = None) -> R:
    """Calls the extension with a job and the arguments. The caller only waits, and so is free to hear Ctrl-C."""
    job = new_job(most_threads)
    outcome: Future[R] = Future()

    def work() -> None:
        try:
            outcome.set_result(call(job, *arguments))
        except BaseException as error:  # noqa: BLE001
            outcome.set_exception(error)

    worker = threading.Thread(target=work, name="logitron", daemon=True)
    try:
        worker.start()
        wait(outcome, job, progress)
    except BaseException:
        job.stop()
        if worker.is_alive():
            worker.join(GRACE_SECONDS)
        raise
    return outcome.result()


def wait(outcome: Future[R], job: Job, progress: bool) -> None:
    with ExitStack() as stack:
        bar = None
        if progress:
            from tqdm.auto import tqdm

            bar = stack.enter_context(tqdm(desc="fitting", unit=" steps", delay=POLL_SECONDS, leave=False, miniters=0))
        while not outcome.done():
            try:
                outcome.exception(POLL_SECONDS)
            except TimeoutError:
                if bar is not None:
                    bar.update(job.steps() - bar.n)
