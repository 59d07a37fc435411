from itertools import pairwise

import numpy as np
import pytest

from simnet.tables import record


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("shuffled", [False, True])
def test_parts_hold_every_reading_once_in_time_order(monkeypatch, on_disk, shuffled):
    for name, size in {"PART": 64, "STRIDE": 8, "SAMPLE_SIZE": 200, "STRETCH": 10}.items():
        monkeypatch.setattr(record, name, size)
    number = np.random.default_rng(0).permutation(3000) if shuffled else np.arange(3000)
    runs = record.Runs(on_disk)
    for part in np.array_split(number, 7):
        codes = part.astype(np.int32)
        runs.add((part // 7 * 1.0, codes % 2, codes % 3, part * 1.0))

    parts = list(runs.parts())
    assert max(len(part[0]) for part in parts) < 200
    assert all(a[0][-1] < b[0][0] for a, b in pairwise(parts))
    for columns in (map(np.concatenate, zip(*parts, strict=True)), runs.whole()):
        time, target, sensor, value = columns
        assert sorted(value) == list(range(3000))
        assert time.tolist() == sorted(value // 7)
        assert (target == value % 2).all() and (sensor == value % 3).all()
    sample = runs.sample()[0]
    assert 150 <= len(sample) <= 220 and np.ptp(sample) > 380
    runs.close()
