"""Where runs happen: in this process, on every local core, or on a Dask cluster."""

import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from itertools import islice
from queue import SimpleQueue
from typing import Any, TypeVar

import loky

from nodes.errors import InputError

Outcome = TypeVar("Outcome")

IN_FLIGHT = 2000  # jobs handed out at once: enough for a large cluster, and memory stays flat
CONNECT_TIMEOUT = 10  # seconds
# Each worker has one core, and libraries that start a thread for every core would fight over it.
ONE_THREAD = dict.fromkeys(
    ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "POLARS_MAX_THREADS"), "1"
)

log = logging.getLogger(__name__)


def parallel(function: Callable[..., Outcome], jobs: Iterable[tuple[Any, ...]]) -> list[Outcome]:
    """`function(*job)` for each job, on every core. It needs no `__main__` guard."""
    done = dict(as_finished(function, list(jobs)))
    return [done[index] for index in range(len(done))]


def as_finished(
    function: Callable[..., Outcome],
    jobs: list[tuple[Any, ...]],
    workers: int | None = None,
    scheduler: str | None = None,
) -> Generator[tuple[int, Outcome], None, None]:
    """Each job's index and outcome, as soon as it is known. Closing this stops the workers."""
    count = min(workers or loky.cpu_count(), len(jobs))
    if not jobs or (count == 1 and scheduler is None):
        yield from enumerate(function(*job) for job in jobs)
        return
    with _local(count) if scheduler is None else _cluster(scheduler) as executor:
        waiting = enumerate(jobs)
        running: dict[Future[Outcome], int] = {}
        finished: SimpleQueue[Future[Outcome]] = SimpleQueue()
        for _ in jobs:
            for index, job in islice(waiting, IN_FLIGHT - len(running)):
                future = executor.submit(function, *job)
                running[future] = index
                future.add_done_callback(finished.put)
            future = finished.get()
            if future.cancelled():
                raise ConnectionError(f"The scheduler at {scheduler} dropped the runs. Try again.")
            yield running.pop(future), future.result()


@contextmanager
def _local(count: int) -> Iterator[Executor]:
    """Loky's workers, unlike those of multiprocessing, do not run the user's script again."""
    executor = loky.ProcessPoolExecutor(
        count, initializer=_follow_parent, initargs=(os.getpid(),), env=ONE_THREAD
    )
    try:
        yield executor
    finally:
        executor.shutdown(kill_workers=True)


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it even if it is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's number
        threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise ImportError(
            "A sweep on a cluster needs Dask. In simnet's source folder, run: pip install '.[dask]'"
        ) from None

    try:
        client = Client(address, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except ValueError as error:
        raise InputError(f"The scheduler {address!r}: {error}. Use tcp://HOST:PORT.") from None
    except OSError:
        raise ConnectionError(
            f"No Dask scheduler answers at {address}. Check that it runs, and its address."
        ) from None
    with client:
        if not client.nthreads():
            log.warning("The scheduler has no workers yet. Waiting for one.")
        yield client.get_executor(pure=False)
