"""Compiling is announced, works with nowhere to write, and leaves the process as it found it."""

import os
import subprocess
import sys

import pytest

PROGRAM = """
import gc, logging, numba, numpy as np
from nodes import jit

def total(values):
    result = 0
    for i in range(len(values)):
        result += values[i]
    return result

def users_code():
    compiled = numba.njit(total)
    compiled(np.arange(4)), compiled(np.arange(4.0))  # one is vectorised, the other unrolled
    return [len(code.splitlines()) for code in compiled.inspect_asm().values()]

def squared(x):
    return x * x

logging.basicConfig(level=logging.INFO)
before = gc.get_threshold(), users_code()
print(jit.entry(total)(np.arange(4)), jit.kernel(squared)(3))
print(before == (gc.get_threshold(), users_code()))
"""


@pytest.fixture
def run(tmp_path):
    program = tmp_path / "program.py"
    program.write_text(PROGRAM)

    def with_cache(folder):
        env = os.environ | dict.fromkeys(("NUMBA_CACHE_DIR", "XDG_CACHE_HOME"), str(folder))
        done = subprocess.run(
            [sys.executable, program], env=env, capture_output=True, text=True, check=True
        )
        assert done.stdout.split() == ["6", "9", "True"]
        return done.stderr.count("Compiling")

    return with_cache


def test_only_the_first_run_compiles_and_it_says_so_once(run, tmp_path):
    assert [run(tmp_path / "kernels") for _ in range(2)] == [1, 0]


def test_with_nowhere_to_write_each_run_compiles(run, tmp_path):
    blocked = tmp_path / "__pycache__"  # a file in a folder's place stops root as well
    blocked.touch()
    assert [run(blocked / "kernels") for _ in range(2)] == [1, 1]
