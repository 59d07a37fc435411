"""A finished record, whole or in chunks."""

import numpy as np
import pytest
from msgspec.structs import astuple

from nodes import InputError, Settings
from nodes.columns import join, take
from nodes.record import NeedsWholeRecord, RecordFuser, fuse_record


@pytest.mark.parametrize("settings", [Settings(), Settings(window=1.0, coefficients=3)])
def test_a_record_is_the_same_shuffled_or_in_chunks(site, settings):
    rows = sorted(
        site.rows(np.arange(3000) / 10) + site.rows(np.arange(40) / 3, "b"), key=lambda r: r[2]
    )
    readings = site.readings([*rows[:50], rows[49], ("X", "b", 0.5, 1.0), *rows[50:]])
    whole = fuse_record(readings, settings, site.anchors, online=True)
    assert (whole.counts.duplicate, whole.counts.invalid) == (1, 1)
    assert sum(astuple(whole.counts)) == len(readings.time)
    shuffled = take(readings, np.random.default_rng(0).permutation(len(readings.time)))
    site.assert_same(fuse_record(shuffled, settings, site.anchors, True).estimates, whole.estimates)

    record = RecordFuser(settings, site.anchors)
    parts = [record.feed(take(readings, slice(i, i + 1001))) for i in range(0, 19_000, 1001)]
    site.assert_same(join([*filter(None, parts), record.finish().estimates]), whole.estimates)
    with pytest.raises(NeedsWholeRecord):
        record.feed(take(readings, slice(10)))


def test_a_record_with_nothing_usable_says_why(site):
    with pytest.raises(InputError, match="'X' is not among the anchors"):
        fuse_record(site.readings([("X", "t", 0.0, 1.0)]), Settings(), site.anchors)
