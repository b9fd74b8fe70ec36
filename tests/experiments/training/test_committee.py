"""Several networks, inner folds, and the thresholds that come from them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.phantom import write_phantom_cohort
from experiments.training import stage2
from lightning_modules.bundle import load_bundle
from lightning_modules.inference.answers import tabulate
from tests.helpers import edit_table, quick_run

BEST = [
    *("recipe=best", "stage2.builtin=false", "sensitivity=0.8"),
    *("stage2.networks=2", "stage2.inner_folds=2", "stage2.schedule.steps=1"),
]


@pytest.fixture(scope="module")
def best(phantoms, tmp_path_factory):
    """A fold's result and folder, and each committee with the studies that it learnt from."""
    out, committees, train = tmp_path_factory.mktemp("best"), [], stage2._Committees.train

    def watched(self, inner_fold, studies, held_out):
        method = train(self, inner_fold, studies, held_out)
        committees.append((method, {study.name for study in studies}))
        return method

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stage2._Committees, "train", watched)
        return quick_run(phantoms, out, *BEST), out / "fold3", committees


def test_each_known_study_is_answered_as_a_test_study_by_a_committee_that_never_saw_it(
    best, phantoms
):
    result, folder, ((_, all_known), *inner) = best
    cohort, model = load_cohort(phantoms, 3), load_bundle(folder / "model")
    known, answers = cohort.known(), []
    assert (len(inner), all_known) == (2, set(known.study))
    for method, taught in inner:
        assert len(method.reader.committee.networks) == 2
        blind = replace(model, members=[replace(model.members[0], method=method)])
        answers += blind.assess_cohort(known[~known.study.isin(taught)], cohort.store)
    again, stored = tabulate(sorted(answers)).studies, result.validation.studies
    assert list(again.study) == list(stored.study) == sorted(all_known)
    np.testing.assert_allclose(again.p_fracture, stored.p_fracture, atol=1e-9)
    assert len(list(folder.glob("details/**/curves/metrics.csv"))) == 6


def test_the_stored_threshold_gives_the_cards_sensitivity_on_the_validation_answers(best):
    model = load_bundle(best[1] / "model")
    table = pd.read_csv(best[1] / "details/validation_predictions.csv")
    fractured = table.p_fracture[table.fractured == 1]
    found = (fractured >= model.thresholds.study).mean()
    assert 0.8 <= found < 0.8 + 1 / len(fractured)
    assert f"sensitivity is {found:.2f} (" in " ".join(model.describe())
    assert best[0].metrics["validation"]["sensitivity"] == pytest.approx(found)


def test_the_stored_committee_repeats_the_fold_and_its_networks_differ(best, phantoms):
    model, cohort = load_bundle(best[1] / "model"), load_cohort(phantoms, 3)
    again = tabulate(model.assess_cohort(cohort.part("test"), cohort.store))
    pd.testing.assert_frame_equal(again.boxes, best[0].test.boxes)
    np.testing.assert_allclose(again.studies.p_fracture, best[0].test.studies.p_fracture)
    one, other = model.members[0].method.reader.committee.networks
    assert not torch.allclose(next(one.parameters()), next(other.parameters()), atol=0.01)


def test_test_labels_change_nothing(best, cohort_dir, tmp_path):
    tested = load_cohort(cohort_dir, 3).part("test").path
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.path.isin(tested), "fractured"] = "0"
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[fractures.path.isin(tested)] = None
    other = quick_run(cohort_dir, tmp_path, *BEST)
    assert other.thresholds == best[0].thresholds
    pd.testing.assert_frame_equal(other.test.studies, best[0].test.studies)


def test_fine_tuning_starts_each_network_from_its_own(best, tmp_path):
    other = write_phantom_cohort(tmp_path / "other", 15, 210)
    start = f"init={best[1]}", "stage2.schedule.learning_rate=1e-7", "stage2.inner_folds=0"
    quick_run(other, tmp_path, *BEST, *start)
    before, after = (
        dict(load_bundle(fold / "model").members[0].method.reader.committee.named_parameters())
        for fold in (best[1], tmp_path / "fold3")
    )
    torch.testing.assert_close(after, before, atol=1e-5, rtol=0)


def test_too_few_patients_for_the_committee_is_a_clear_error(phantoms, cohort_dir, tmp_path):
    cohort = load_cohort(phantoms, 3)
    keep = cohort.part("train").query("fractured == 1").study.iloc[0]
    dropped = cohort.known().query(f"fractured == 1 and study != {keep!r}")
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.path.isin(dropped.path)] = None
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[fractures.path.isin(dropped.path)] = None
    with pytest.raises(InputError, match=r"stage2\.inner_folds=0"):
        quick_run(cohort_dir, tmp_path, *BEST)
