"""The rules against the paper's weight matrices, and their use by the fusion node."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize_scalar

import nodes
from nodes import Anchors, FusionNode, InputError, PartialEstimator, Settings
from nodes.record import fuse_record
from nodes.rules.linear import LINEAR, RULES
from tests.manual import examples


def partials(seed, count, dims):
    random = np.random.default_rng(seed)
    roots = random.normal(size=(count, dims, dims))
    return random.normal(size=(count, dims)), roots @ roots.mT + 0.1 * np.eye(dims)


def weight_matrices(C, rule):
    eye, precision = np.eye(C.shape[1]), 1 / np.array([np.diag(c) for c in C])
    alpha, inverse_trace = precision / precision.sum(axis=0), 1 / np.trace(C, axis1=1, axis2=2)
    ewf = np.array([eye / len(C)] * len(C))
    lmse = np.linalg.inv(np.linalg.inv(C).sum(axis=0)) @ np.linalg.inv(C)
    return {
        "ewf": ewf,
        "lmse": lmse,  # eq. 21
        "isotropic": [a.mean() * eye for a in alpha],  # eq. 29
        "scmse": [t / inverse_trace.sum() * eye for t in inverse_trace],  # eq. 45
        "ilmse": [np.diag(a) for a in alpha],  # eq. 48
        "average": (ewf + lmse) / 2,
    }[rule]


@pytest.mark.parametrize("rule", LINEAR)
@given(seed=st.integers(0, 10**6), count=st.integers(1, 9), dims=st.integers(1, 4))
def test_rules_are_the_papers(rule, seed, count, dims):
    x, C = partials(seed, count, dims)
    weights = np.array(weight_matrices(C, rule))
    mean, covariance = nodes.combine(x, C, rule)
    assert np.allclose(mean, np.einsum("lab,lb->a", weights, x), rtol=0, atol=1e-10)
    assert np.allclose(covariance, (weights @ C @ weights.mT).sum(axis=0), rtol=0, atol=1e-10)


@given(st.integers(0, 10**6), st.sampled_from([1e-8, 1.0, 1e8]))
def test_covariance_intersection_of_two_has_the_least_trace(seed, scale):
    x, C = partials(seed, 2, 2)
    a, b = np.linalg.inv(C)

    def trace(w):
        return np.trace(np.linalg.inv(w * a + (1 - w) * b))

    w = min(0, 1, minimize_scalar(trace, bounds=(0, 1), options={"xatol": 1e-12}).x, key=trace)
    expected = np.linalg.inv(w * a + (1 - w) * b)
    mean, covariance = nodes.combine(x, scale * C, "ci")
    assert np.allclose(covariance / scale, expected, rtol=0, atol=1e-6)
    assert np.allclose(mean, expected @ (w * a @ x[0] + (1 - w) * b @ x[1]), rtol=0, atol=1e-6)


def test_covariance_intersection_of_many_cannot_be_bettered():
    x, C = partials(0, 500, 3)
    _, P = nodes.combine(x, C, "ci")
    assert np.einsum("ab,lab->l", P @ P, np.linalg.inv(C)).max() <= np.trace(P) * (1 + 1e-5)
    assert np.allclose(nodes.combine([x[0]] * 3, [C[0]] * 3, "ci")[1], C[0])


@pytest.mark.parametrize(
    "means, covariances, rule",
    [
        ([[0.0]], [[[1.0]]], "best"),
        ([[0.0, 1.0]], [[[1.0]]], "lmse"),
        ([], [], "lmse"),
        ([[np.nan]], [[[1.0]]], "ewf"),
        ([[0.0]], [[[-1.0]]], "ewf"),
        ([[0.0, 0.0]], [[[1.0, 0.5], [0.0, 1.0]]], "lmse"),
    ],
)
def test_bad_input(means, covariances, rule):
    with pytest.raises(InputError):
        nodes.combine(means, covariances, rule)


def deal(site, rows, settings, count):
    """Each epoch goes to the next estimator, and all report after each second."""
    estimators = [PartialEstimator(f"E{i}", settings, site.anchors) for i in range(count)]
    fusion, sent = FusionNode(settings, site.anchors), []
    for second in range(0, len(rows), 60):
        for i, row in enumerate(rows[second : second + 60]):
            estimators[i // 6 % count].receive_one(*row, row[2])
        for estimator in estimators:
            sent.append(estimator.flush())
            fusion.receive(sent[-1], 0.0)
        estimates = fusion.flush()
        if settings.rule in RULES:
            fusion.restore(fusion.state())
    return sent, estimates


@pytest.mark.parametrize("rule", LINEAR)
def test_a_static_target_rests_on_all_its_partials(site, rule):
    settings = Settings(rule=rule, motion="static", window=1.0, coefficients=1)
    sent, estimates = deal(site, site.rows(np.arange(40) / 10, speed=0), settings, 3)
    own = [np.concatenate([getattr(p.own, key) for p in sent]) for key in ("mean", "covariance")]
    mean, covariance = nodes.combine(*own, rule)
    assert len(own[0]) == 12
    assert np.allclose(estimates.mean[-1], mean) and np.allclose(mean, (2, 3), atol=0.1)
    assert np.allclose(estimates.covariance[-1], covariance, rtol=1e-9, atol=0)


@pytest.mark.parametrize("rule", ["lmse", "ci"])
def test_a_moving_target_falls_back_on_the_tracker_where_no_partial_fixes_it(site, rule):
    rows = [row for row in site.rows(np.arange(20) / 10) if row[2] < 1 or row[0] == "A0"]
    ruled, refined = (
        fuse_record(site.readings(rows), Settings(rule=name), site.anchors, True).estimates.mean
        for name in (rule, "refined")
    )
    assert np.array_equal(ruled[10:], refined[10:])
    assert 0 < np.abs(ruled[:10] - refined[:10]).max() < 0.4


def test_own_estimates_are_made_only_when_wanted(site):
    for wanted in (False, True):
        estimator = PartialEstimator("E", Settings(), site.anchors, wanted)
        estimator.receive(site.readings(site.rows([0.0])), 0.0)
        assert (estimator.flush().own is not None) == wanted


RULES_FILE = """
import numpy as np

class Tally:
    readings = 0

    def __call__(self, shares):
        assert [share.node for share in shares] == ["E0", "E1"]
        self.readings += sum(share.summaries.count.sum() for share in shares)
        return [self.readings, shares[-1].time], np.eye(2)

def broken(shares):
    return 1.0
"""


def test_a_users_rule_keeps_state_and_sees_the_partials(site, tmp_path):
    (path := tmp_path / "mine.py").write_text(RULES_FILE)
    rows = site.rows(np.arange(30) / 10)
    _, estimates = deal(site, rows, Settings(rule=f"{path}:Tally", window=1.0), 2)
    assert estimates.mean[-1].tolist() == [180, 2.9]
    with pytest.raises(InputError, match="must return"):
        deal(site, rows, Settings(rule=f"{path}:broken", window=1.0), 2)
    with pytest.raises(InputError, match="lmse"):
        FusionNode(Settings(rule="lmes"), site.anchors)


def test_the_rule_in_the_manual(site, tmp_path):
    (path := tmp_path / "nearest.py").write_text(examples("streams.md", "python")[0])
    settings = Settings(rule=f"{path}:Nearest", window=1.0)
    sent, estimates = deal(site, site.rows(np.arange(20) / 10), settings, 2)
    assert estimates.mean[-1].tolist() in [partial.own.mean[0].tolist() for partial in sent[-2:]]


def test_own_estimates_in_a_record_use_the_learned_weights(site):
    rows = site.rows(np.arange(600) / 10, noise=[0.02, 0.02, 0.02, 1, 1, 1], speed=0)
    settings = Settings(rule="lmse", calibration="none")
    mean = fuse_record(site.readings(rows), settings, site.anchors).estimates.mean
    assert np.sqrt(np.mean((mean[300:] - (2, 3)) ** 2)) < 0.05


@pytest.mark.parametrize("heights", [{"low": 1.0}, {"low": 1.0, "high": 2.0}])
@pytest.mark.parametrize("more", [{}, {"weighting": "exact", "motion": "static"}])
def test_a_rule_serves_targets_with_heights_of_their_own(site, heights, more):
    places = np.c_[site.anchors.positions, [0, 9, 0, 9, -6, 5]]
    anchors, random = Anchors(site.anchors.names, places), np.random.default_rng(0)
    truth = {"high": (6, 3, 2), "low": (2, 3, 1)}
    rows = [
        (sensor, target, time / 10, np.linalg.norm(place - at) + random.normal(0, 0.02))
        for time in range(10)
        for target, at in truth.items()
        for sensor, place in zip(anchors.names, places, strict=True)
    ]
    ruled, refined = (
        fuse_record(
            site.readings(rows), Settings(rule=rule, heights=heights, **more), anchors, True
        ).estimates
        for rule in ("lmse", "refined")
    )
    assert np.allclose(ruled.mean[-2:], list(truth.values()), atol=0.2)
    assert np.all(ruled.mean[-2:, :2] != refined.mean[-2:, :2])
    assert (ruled.mean[-1, 2], ruled.covariance[-1, 2, 2]) == pytest.approx((1, 0))
