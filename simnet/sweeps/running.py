"""Monte Carlo runs of a scenario, over seeds and over values of its keys."""

import hashlib
import logging
import math
import os
from collections.abc import Iterable, Mapping
from contextlib import closing
from itertools import product
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from msgspec import Meta, Struct

from nodes.errors import InputError
from nodes.messages import Progress
from simnet.known import validated
from simnet.sim.scenario.loading import Source, load_scenario
from simnet.sweeps.cases import Case
from simnet.sweeps.journal import Run, journal_writer, read_journal, temporary_journal
from simnet.sweeps.report import Sweep
from simnet.sweeps.workers import as_finished

MOST_CASES = 10_000
MOST_RUNS = 1_000_000  # over all cases: days of work for a large machine, and some GB of scores

log = logging.getLogger(__name__)


class _Size(Struct):
    runs: Annotated[int, Meta(ge=1)]
    workers: Annotated[int, Meta(ge=1, le=1024)] | None = None


def sweep(
    scenario: Source = "site",
    runs: int = 20,
    vary: Mapping[str, Iterable[Any]] | None = None,
    *,
    overrides: Mapping[str, Any] | None = None,
    seed: int | None = None,
    out: str | os.PathLike[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Sweep:
    """Run a scenario `runs` times for each combination of the values in `vary`.

    Every combination gets the same seeds, counting up from `seed`, and so the same noise and
    losses. The runs go to `workers` local processes (by default one a core), or to the Dask
    cluster at `scheduler`. A sweep that was stopped resumes when it is asked for again. `out` is a
    folder for the tables and the plot; runs that it already holds are not repeated.
    """
    size = validated(_Size, {"runs": runs, "workers": workers})
    if scheduler is not None and not scheduler.rpartition(":")[2].isdecimal():
        raise InputError(f"The scheduler {scheduler!r} has no port. Write it as tcp://HOST:8786.")
    if workers and scheduler:
        raise InputError("A cluster brings its own workers. Give the scheduler or the workers.")
    cases = [
        Case.pack(values, load_scenario(scenario, seed, {**(overrides or {}), **values}))
        for values in _combinations(vary or {}, size.runs)
    ]
    seeds = range(cases[0].scenario.seed, cases[0].scenario.seed + size.runs)
    journal = _journal(out, cases, seeds)
    scores = read_journal(journal) if journal else {}

    # Seed by seed, so that a case that fails does so early.
    wanted = {(case.digest, seed): (case, seed) for seed in seeds for case in cases}
    jobs = [job for key, job in wanted.items() if key not in scores]
    done = len(wanted) - len(jobs)
    if done:
        log.info("Resuming: %d of %d runs are already done.", done, len(wanted))
    with (
        journal_writer(journal or Path(os.devnull)) as keep,
        closing(as_finished(Case.run, jobs, size.workers, scheduler)) as finished,
    ):
        try:
            for index, figures in finished:
                case, seed = jobs[index]
                keep(Run(case.digest, seed, figures))
                scores[case.digest, seed] = figures
                done += 1
                if progress:
                    progress(done / len(wanted))
        except KeyboardInterrupt:
            log.warning("Stopped after %d of %d runs. The same sweep resumes.", done, len(wanted))
            raise

    by_case = [[scores[case.digest, seed] for seed in seeds] for case in cases]
    result = Sweep.gather([case.values for case in cases], seeds, by_case)
    if out is not None:
        result.save(Path(out))
    elif journal:
        journal.unlink(missing_ok=True)
    return result


def _combinations(vary: Mapping[str, Iterable[Any]], runs: int) -> list[dict[str, Any]]:
    choices = {}
    for key, values in vary.items():
        if key == "seed":
            raise InputError("A sweep varies the seed itself. Give the first seed and the runs.")
        several = isinstance(values, Iterable) and not isinstance(values, str | Mapping)
        choices[key] = [_builtin(value) for value in values] if several else []
        if not choices[key]:
            raise InputError(f"{key} cannot vary over {values!r}. Give a list of values.")
    count = math.prod(map(len, choices.values()))
    if count > MOST_CASES or count * runs > MOST_RUNS:
        raise InputError(
            f"A sweep takes at most {MOST_CASES:,} cases and {MOST_RUNS:,} runs in all, and this "
            f"has {count:,} and {count * runs:,}. Split it."
        )
    return [dict(zip(choices, values, strict=True)) for values in product(*choices.values())]


def _builtin(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray | np.generic) else value


def _journal(out: str | os.PathLike[str] | None, cases: list[Case], seeds: range) -> Path | None:
    if out is None:
        asked = repr(([case.digest for case in cases], seeds))
        return temporary_journal(hashlib.sha256(asked.encode()).hexdigest()[:24])
    try:
        Path(out).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"{out} cannot be a folder: {error.strerror}. Name another.") from None
    return Path(out, "journal.jsonl")
