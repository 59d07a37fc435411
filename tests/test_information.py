import numpy as np
import pytest

from nodes.models import MODELS
from simnet.information import fisher_information, rms_bound


def test_the_bound_at_the_centre_of_a_ring_and_on_a_line():
    angles = np.arange(6) * np.pi / 3
    ring = 5 * np.c_[np.cos(angles), np.sin(angles)]
    information = fisher_information(MODELS["range"], ring, np.zeros(2), np.full(6, 1 / 0.1**2))
    assert rms_bound(information) == pytest.approx(2 * 0.1 / np.sqrt(6))
    assert rms_bound(fisher_information(MODELS["range"], ring[::3], np.zeros(2), [1, 1])) == np.inf
