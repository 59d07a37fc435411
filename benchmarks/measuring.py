"""What the benchmarks share: timers, tables, and the choice of parts to run."""

import subprocess
import sys
import time


def best_time(work, repeats=3):
    """The least CPU seconds that the work took, and its result."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        result = work()
        seconds.append(time.process_time() - start)
    return min(seconds), result


def best_times(*works, rounds=7):
    """`best_time` of each work. They take turns, so a busy spell of the machine hits them alike."""
    turns = [[best_time(work, repeats=1) for work in works] for _ in range(rounds)]
    return [min(runs, key=lambda run: run[0]) for runs in zip(*turns, strict=True)]


def measure(*arguments):
    """The CPU seconds of a Python process and any encoder, and the larger one's peak megabytes."""
    # A process inherits its parent's peak, so a small one stands in between.
    between = (
        "import resource, subprocess, sys; "
        "subprocess.run(sys.argv[1:], check=True, capture_output=True); "
        "used = resource.getrusage(resource.RUSAGE_CHILDREN); "
        "print(used.ru_utime + used.ru_stime, used.ru_maxrss * 1024 / 1e6)"
    )
    command = [sys.executable, "-c", between, sys.executable, *map(str, arguments)]
    seconds, megabytes = subprocess.check_output(command).split()
    return float(seconds), float(megabytes)


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def chosen(*parts):
    """The functions that the command line names, or else all of them."""
    by_name = {part.__name__: part for part in parts}
    return [by_name[name] for name in sys.argv[1:] or by_name]
