import numpy as np
import pandas as pd
import pytest
import torch
from datamodules.geometry.pose import degrees_to_upright, fit_pose_window
from lightning_modules.networks.two_view import Outputs

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.geometry.boxes import transform_boxes
from datamodules.geometry.crops import BoneRegion, CropFormat
from datamodules.images.image import View
from datamodules.loaders.batches import stack_crops
from datamodules.phantom import write_phantom_cohort
from datamodules.phantom.drawing import draw_wrist
from experiments.training import stage2 as train_stage2
from lightning_modules.bundle import load_bundle
from lightning_modules.inference.answers import tabulate
from lightning_modules.stage2.method import NetworkClassifier
from tests.helpers import edit_table, quick_run

BEST = "recipe=best", "stage2.networks=3"
WRISTS = [
    draw_wrist(view, 240, number % 2, True, np.random.default_rng(number))
    for number in range(32)
    for view in (View.AP, View.LA)
]


def turned(wrist, quarters):
    """The picture and its bone, turned counter-clockwise."""
    grey, (x1, y1, x2, y2) = wrist.grey, wrist.bone
    for _ in range(quarters):
        width = grey.shape[1]
        grey, (x1, y1, x2, y2) = np.rot90(grey), (y1, width - x2, y2, width - x1)
    return np.ascontiguousarray(grey), np.array([x1, y1, x2, y2])


@pytest.fixture(scope="module")
def best(phantoms, tmp_path_factory):
    """A fold's result and model, and each network's training and validation studies."""
    out, splits, fit = tmp_path_factory.mktemp("best"), [], train_stage2.fit

    def watched(module, data, *arguments, **named):
        splits.append([{study.name for study in part} for part in (data.training, data.validation)])
        fit(module, data, *arguments, **named)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(train_stage2, "fit", watched)
        return quick_run(phantoms, out, *BEST), out / "fold3", splits


def test_the_fitted_window_brings_scaphoid_phantoms_into_one_pose():
    quarters = np.array([0, 0, 0, 1, 0, 0, 0, 2] * 8)
    bones = list(map(turned, WRISTS, quarters))

    def agreement(window):
        left = np.array([degrees_to_upright(*bone, window) for bone in bones]) + 90 * quarters
        return abs(np.exp(1j * np.radians(left)).mean())

    assert agreement(fit_pose_window(bones)) > 0.8
    assert agreement(3.3) < 0.5  # a fixed window would not do


@pytest.mark.parametrize("quarters", [1, 2, 3])
def test_an_upright_crop_does_not_depend_on_how_the_picture_lay(quarters):
    crop_format = CropFormat(64, 0.1, None, pose_window=11)
    for wrist in WRISTS[:4]:
        one, other = (BoneRegion(*turned(wrist, n), crop_format).crop() for n in (0, quarters))
        assert np.corrcoef(one.grey.ravel(), other.grey.ravel())[0, 1] > 0.95


@pytest.mark.parametrize("degrees", [0, 33, 90, 200])
def test_boxes_and_heat_of_a_turned_crop_come_back_to_the_picture(best, monkeypatch, degrees):
    detector = load_bundle(best[1] / "model").members[0].classifier.detectors[0]
    region = BoneRegion(WRISTS[0].grey, WRISTS[0].bone, CropFormat(64, 0.1, 2))
    region.degrees = degrees
    anchors, cells = detector.anchors, torch.full((1, 8, 8), -9.0)
    chosen = (2 * 8 + 5) * detector.spec.anchors.per_cell
    logits = torch.full((1, len(anchors)), -9.0)
    logits[0, chosen] = cells[0, 2, 5] = 9
    outputs = Outputs(torch.zeros(1, 2), logits, torch.zeros(1, len(anchors), 5), cells)
    monkeypatch.setattr(detector, "forward", lambda _: outputs)

    marks = NetworkClassifier([detector]).assess({View.AP: region}, "").marks[View.AP]
    in_crop = transform_boxes(marks.fractures[:1, :5], region.crop().from_picture)[0]
    np.testing.assert_allclose(in_crop[:2], (44, 20), atol=1e-3)
    heat, window = marks.heat_map
    centre = (np.indices(heat.shape)[::-1] * heat).sum(axis=(1, 2)) / heat.sum() + 0.5
    cell = (window[2] - window[0]) / len(heat)
    np.testing.assert_allclose(window[:2] + centre * cell, marks.fractures[0, :2], atol=cell / 4)


def test_each_known_patient_is_answered_by_the_one_network_that_never_saw_them(best, phantoms):
    result, folder, splits = best
    known = set(load_cohort(phantoms, 3).known().study)
    assert len(splits) == 3
    assert all(not taught & held and taught | held == known for taught, held in splits)
    assert sorted(study for _, held in splits for study in held) == sorted(known)
    assert list(result.validation.studies.study) == sorted(known)
    assert len(list(folder.glob("details/**/curves/metrics.csv"))) == 3


def test_the_stored_committee_averages_its_logits_and_repeats_the_fold(best, phantoms):
    model, cohort = load_bundle(best[1] / "model"), load_cohort(phantoms, 3)
    again = tabulate(model.assess_cohort(cohort.part("test"), cohort.pictures))
    pd.testing.assert_frame_equal(again.boxes, best[0].test.boxes)
    np.testing.assert_allclose(again.studies.p_fracture, best[0].test.studies.p_fracture)

    pipeline = model.members[0]
    assert pipeline.crop_format.pose_window
    region = BoneRegion(WRISTS[0].grey, WRISTS[0].bone, pipeline.crop_format)
    batch = stack_crops([{View.LA: region.crop().grey}])
    alone = torch.cat([d.predict_step(batch).probability for d in pipeline.classifier.detectors])
    assert len(alone.unique()) == 3
    joint = pipeline.classifier.assess({View.LA: region}, "").probability
    assert joint == pytest.approx(alone.logit().mean().sigmoid().item(), abs=1e-6)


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
    start = f"init={best[1]}", "stage2.schedule.learning_rate=1e-7"
    quick_run(other, tmp_path, *BEST, *start)
    before, after = (
        dict(load_bundle(fold / "model").members[0].classifier.module.named_parameters())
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
    with pytest.raises(InputError, match=r"stage2\.networks=1"):
        quick_run(cohort_dir, tmp_path, *BEST)
