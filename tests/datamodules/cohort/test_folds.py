import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.folds import assign_folds, assign_parts


def random_images(seed, studies=150):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(
        {
            "study": [f"s{number}" for number in range(studies)],
            "patient": [f"p{number}" for number in rng.integers(0, 2 * studies, studies)],
            "fractured": (rng.random(studies) < 0.3).astype(int),
            "fold": np.nan,
        }
    )
    images = table.loc[table.index.repeat(2)].reset_index(drop=True)
    return images.assign(path=images.index.astype(str))


@pytest.mark.parametrize("seed", range(5))
def test_folds_and_parts_are_stratified_and_patient_disjoint(seed):
    images = random_images(seed)
    for groups in (assign_folds(images), assign_parts(images, seed, {})):
        assert groups.groupby(images.patient).nunique().max() == 1
        shares = images.fractured.groupby(groups).mean()
        assert (shares - images.fractured.mean()).abs().max() < 0.08
    assert assign_folds(images).value_counts().between(56, 64).sum() == 5
    assert assign_parts(images, seed, {}).value_counts()["validation"] == pytest.approx(48, abs=6)


def test_the_row_order_changes_nothing():
    images = random_images(0)
    shuffled = images.sample(frac=1, random_state=1)
    assert assign_parts(shuffled, 2, {}).sort_index().equals(assign_parts(images, 2, {}))


def test_the_only_fractured_patient_stays_in_training():
    images = random_images(0, studies=20).assign(fractured=0, fold=1)
    images.loc[images.patient == images.patient[0], "fractured"] = 1
    assert assign_parts(images, 0, {})[0] == "train"
