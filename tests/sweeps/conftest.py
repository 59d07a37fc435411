import os
from pathlib import Path

import pytest

# It keeps state in its file, which must not pass from one run to the next.
RULE = """
import nodes
calls = 0

def drifting(shares):
    global calls
    calls += 1
    mean, covariance = nodes.combine([s.mean for s in shares], [s.covariance for s in shares])
    return mean + 0.01 * calls, covariance
"""
SCENARIO = """
duration = 2.0
[sensors]
positions = "anchors.csv"
[targets.default]
kind = "circle"
[network]
loss = 0.1
[estimators]
count = 2
[fusion]
rule = "mine.py:drifting"
"""
ANCHORS = "sensor,x,y\na,1,-8\nb,8,10\nc,-15,-7\nd,-8,1\ne,10,0\n"


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    """Keep unfinished sweeps apart, but share the compiled kernels."""
    kernels = os.environ.get("NUMBA_CACHE_DIR") or os.environ.get("XDG_CACHE_HOME")
    monkeypatch.setenv("NUMBA_CACHE_DIR", kernels or str(Path.home() / ".cache"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))


@pytest.fixture
def scenario(tmp_path):
    """A short scenario that names two files beside it."""
    (tmp_path / "mine.py").write_text(RULE)
    (tmp_path / "anchors.csv").write_text(ANCHORS)
    (tmp_path / "short.toml").write_text(SCENARIO)
    return tmp_path / "short.toml"
