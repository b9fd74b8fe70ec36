import numpy as np
import pytest

from lightning_modules.stage1.familiarity import Familiarity


def test_familiarity_passes_new_bones_of_the_same_kind_only():
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(2, 400, 30)).astype(np.float32)
    familiarity = Familiarity.fit(known, [str(row // 2) for row in range(400)])

    def passing(rows, confident):
        return np.mean([familiarity.accepts(row, confident) for row in rows])

    assert passing(new, False) == pytest.approx(0.95, abs=0.04)
    assert (passing(new, True), passing(new + 3, True)) == (1, 0)
