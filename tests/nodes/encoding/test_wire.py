"""Partials as bytes, sound and damaged."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import settings as examples
from hypothesis import strategies as st

from nodes import FusionNode, InputError, PartialEstimator, Settings
from nodes.encoding import wire


@pytest.fixture(scope="module")
def partial(site):
    estimator = PartialEstimator("E", Settings(rule="lmse", window=1, coefficients=2), site.anchors)
    estimator.receive(site.readings(site.rows(np.arange(10) / 10)), 0.0)
    return estimator.flush()


def test_a_partial_crosses_the_wire_unchanged(partial):
    assert repr(wire.decode(wire.encode(partial))) == repr(partial)


def test_unsound_partials_are_refused(partial):
    rows, data = partial.summaries, wire.encode(partial)
    changes = [
        *({"value": rows.value * np.nan}, {"count": -rows.count}, {"time": rows.time[::-1]}),
        *({"sensor": rows.sensor - 1}, {"sensors": ("A0",)}, {"spare": rows.spare[1:]}),
    ]
    unsound = [wire.encode(replace(partial, summaries=replace(rows, **c))) for c in changes]
    for payload in (b"", b"{}", data[:-5], data[:3] + b"\x02" + data[4:], *unsound):
        with pytest.raises(InputError):
            wire.decode(payload)


@examples(max_examples=300)
@given(st.data())
def test_a_damaged_partial_is_refused_or_harmless(site, partial, data):
    payload = bytearray(wire.encode(partial))
    payload[data.draw(st.integers(0, len(payload) - 1))] = data.draw(st.integers(0, 255))
    try:
        damaged = wire.decode(bytes(payload))
    except InputError:
        return
    fusion = FusionNode(Settings(rule="lmse", window=1, coefficients=2), site.anchors)
    fusion.receive(damaged, 0.0)
    estimates = fusion.flush()
    assert estimates is None or np.isfinite(estimates.mean).all()
