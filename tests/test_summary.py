"""The summary, and its readable form."""

import pytest

from nodes.messages import Counts
from simnet.summary import cell, summarise


def test_rounding_errors_are_no_calibration_in_any_unit():
    reports = {
        "plain": {"noise_std": 0.98, "offset": 6e-11, "gain": 1 - 2e-12},
        "tiny": {"noise_std": 2e-11, "offset": 6e-11, "gain": 1.0001},
    }
    sensors = summarise(Counts(), reports, {})["sensors"]
    assert sensors == reports | {"plain": {"noise_std": 0.98, "offset": 0, "gain": 1}}


@pytest.mark.parametrize(
    ("offset", "noise", "shown"),
    [
        (6e-11, 0.983, "0"),
        (-5e-11, 9.85, "0"),
        (0.000383, 0.0502, "0.0004"),
        (0.182, 0.0411, "0.182"),
        (-64.04, 6.94, "-64"),
        (6e-11, 2e-11, "6e-11"),
        (0.182, None, "0.182"),
    ],
)
def test_an_offset_is_no_finer_than_the_noise(offset, noise, shown):
    assert cell("offset", offset, noise) == shown
