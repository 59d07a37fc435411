import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodes import Settings
from nodes.columns import arrange, join, take
from nodes.messages import Readings
from nodes.summaries.bases import summarise, window_of, window_start


def series(time, value):
    codes = np.zeros(len(time), np.int32)
    return Readings(np.array(time, float), codes, codes, np.array(value, float), ("t",), ("s",))


@given(st.integers(0, 10**6), st.integers(1, 40), st.integers(1, 7), st.booleans())
def test_rows_are_an_orthogonal_form_of_the_least_squares_fit(seed, size, degree, cosine):
    random = np.random.default_rng(seed)
    phase, y = np.sort(random.uniform(0.02, 0.98, size)), random.normal(size=size)
    settings = Settings(window=2.0, coefficients=degree, basis="cosine" if cosine else "polynomial")
    rows = summarise(series(6 + 2 * phase, y), settings)
    degree = min(degree, size)

    def basis(phase):
        u = np.cos(np.pi * phase) if cosine else 2 * phase - 1
        return np.polynomial.chebyshev.chebvander(u, degree - 1)

    fit = np.linalg.lstsq(basis(phase), y)[0]
    inside = np.sum((basis(phase) @ fit) ** 2)
    assert np.allclose(rows.value, basis(rows.time / 2 - 3) @ fit, atol=1e-5)
    assert rows.count @ rows.value**2 == pytest.approx(inside)
    assert rows.scatter.sum() == pytest.approx(y @ y - inside, abs=1e-7)
    assert (rows.count.sum(), rows.spare.sum()) == pytest.approx((size, size - degree))


def test_bins_hold_means_counts_and_scatter():
    readings = series([0.0, 0.2, 0.4, 0.5, 1.7], 101_325 + np.array([1, 2, 6, 4, 5]) / 128)
    rows = summarise(readings, Settings(window=1.0, coefficients=2))
    assert rows.time == pytest.approx([0.2, 0.5, 1.7])
    assert ((rows.value - 101_325) * 128).tolist() == [3, 4, 5]
    assert (rows.count.tolist(), rows.spare.tolist()) == ([3, 1, 1], [2, 0, 0])
    assert (rows.scatter * 128**2).tolist() == [14, 0, 0]


@pytest.mark.parametrize("basis", ["polynomial", "cosine"])
@pytest.mark.parametrize("apart", [0.0, 1e-15, 1e-9])
def test_times_that_coincide(basis, apart):
    readings = series([0.0, apart, 2 * apart, 0.5], [1.0, 2.0, 6.0, 4.0])
    rows = summarise(readings, Settings(window=1.0, coefficients=3, basis=basis))
    assert rows.count == pytest.approx([3, 1])
    assert rows.value == pytest.approx([3, 4])


@pytest.mark.parametrize("start", [0, 17_990_868_110])
def test_a_time_on_an_edge_opens_its_window(start):
    numbers = start + np.arange(1000)
    assert np.array_equal(window_of(numbers / 10, 0.1), numbers)
    assert all(n / 10 - 1e-5 < window_start(n / 10, 0.1) <= n / 10 for n in numbers)


@given(st.integers(0, 10**6), st.sampled_from([5, 700]))
def test_arranged_rows_are_sorted_however_they_were_cut(seed, size):
    random = np.random.default_rng(seed)
    time, value = random.integers(0, 30, (2, size)).astype(float)
    target, sensor = random.integers(0, 3, (2, size), np.int32)
    a = Readings(time, target, sensor, value, ("a", "c", "e"), ("x", "y", "z"))
    b = take(Readings(time, sensor, target, value, ("b", "c", "d"), ("w", "y", "z")), slice(3))

    def spelt(r):
        return list(
            zip(
                r.time,
                np.take(r.targets, r.target),
                np.take(r.sensors, r.sensor),
                r.value,
                strict=True,
            )
        )

    assert spelt(arrange(join([a, b]))) == sorted(spelt(a) + spelt(b))
