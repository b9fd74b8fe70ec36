import os
import shutil

import numpy as np
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.geometry.wrist import Wrist
from datamodules.images.store import ImageStore
from datamodules.storage.cache import CacheError
from tests.stubs import FixedFinder

PATH = "images/phantom0000-AP.png"


@pytest.fixture
def store(cohort_dir, tmp_path):
    return ImageStore(cohort_dir, tmp_path / "arrays", FixedFinder(Wrist(70, 90, 33, 50)))


def test_the_cache_gives_what_decoding_gives_and_decodes_once(store, decoded):
    fresh = ImageStore(store.root, None, store.finder)
    facts, [expected] = fresh.facts(PATH), fresh.excerpts(PATH)
    decoded.clear()
    for _ in range(2):
        assert store.facts(PATH) == facts
        [excerpt] = store.excerpts(PATH)
        assert excerpt.wrist == expected.wrist
        np.testing.assert_array_equal(excerpt.pixels, expected.pixels)
        np.testing.assert_array_equal(excerpt.to_image.matrix, expected.to_image.matrix)
        assert store.overview(PATH)[0].shape == (200, 160)
    assert len(decoded) == 1


def test_a_replaced_file_and_another_finder_are_not_served_from_the_cache(store):
    before, file = store.facts(PATH), store.root / PATH
    stat = file.stat()
    shutil.copy(store.root / "images/phantom0001-AP.png", file)
    os.utime(file, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert store.facts(PATH).fingerprint != before.fingerprint
    assert store.searched_by(None).excerpts(PATH)[0].wrist is None


def test_a_damaged_entry_is_made_again(store):
    facts = store.facts(PATH)
    for entry in store.cache.glob("*/*"):
        entry.write_bytes(entry.read_bytes()[:99])
    assert (store.facts(PATH), len(store.excerpts(PATH))) == (facts, 1)


def test_a_cache_that_cannot_be_written_blames_no_image(phantoms, tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(CacheError, match="choose another out="):
        load_cohort(phantoms, 3, tmp_path / "file")
