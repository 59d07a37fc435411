"""The summary's readable form."""

import pytest

from simnet.summary import cell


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
