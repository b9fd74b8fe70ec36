from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from datamodules.cohort.bones import labelled_bones

from datamodules.cohort.cohort import load_cohort
from datamodules.cohort.studies import locate_studies
from datamodules.geometry.boxes import UPRIGHT_COLUMNS
from datamodules.geometry.crops import CropFormat
from datamodules.images import store as picture_store
from datamodules.images.image import View
from datamodules.loaders.augmentation import CropAugmentation
from datamodules.loaders.crops import PairedCropDataModule
from tests.helpers import edit_table, quick_run

FORMAT = CropFormat(64, 0.1, 2)


def data_module(cohort, located=None, workers=0, **augmentation):
    return PairedCropDataModule(
        cohort,
        labelled_bones(cohort.images) if located is None else located,
        crop_format=FORMAT,
        views=list(View),
        augmentation=CropAugmentation(**augmentation),
        balanced=False,
        steps=10,
        batch_size=8,
        seed=0,
        workers=workers,
    )


def all_of(data, key):
    return torch.cat([batch[key] for batch in data.train_dataloader()])


def test_workers_neither_repeat_nor_change_augmentations(phantoms):
    cohort = load_cohort(phantoms, 3)
    changes = {"horizontal_flip": 0.5, "contrast": 0.2, "min_jitter": 0.05}
    crops = all_of(data_module(cohort, **changes), "crops")
    assert len(crops.unique(dim=0)) == 80
    assert torch.equal(crops, all_of(data_module(cohort, workers=2, **changes), "crops"))


def test_view_dropout_leaves_one_view(phantoms):
    views = all_of(data_module(load_cohort(phantoms, 3), view_dropout=0.5), "present").sum(dim=1)
    assert set(views.tolist()) == {1, 2}


def test_a_fractured_picture_without_a_box_does_not_train_the_anchors(cohort_dir):
    with edit_table(cohort_dir / "fractures.csv") as fractures:
        fractures.loc[fractures.path.str.contains("LA")] = None
    data = data_module(load_cohort(cohort_dir, 3))
    boxed, fractured = all_of(data, "boxed"), all_of(data, "fractured") == 1
    assert boxed[~fractured].all()
    assert boxed[fractured, 0].any()
    assert not boxed[fractured, 1].any()


def test_jitter_follows_stage_1s_error(phantoms):
    cohort = load_cohort(phantoms, 3)
    located = labelled_bones(cohort.images)
    assert data_module(cohort, located).shift_jitter == 0
    bones = located[UPRIGHT_COLUMNS].to_numpy()
    sides = (bones[:, 2:] - bones[:, :2]).max(axis=1, keepdims=True)
    errors = np.random.default_rng(0).normal(0, 0.12, (len(bones), 2)) * sides
    located[UPRIGHT_COLUMNS] = bones + np.tile(errors, 2)
    assert data_module(cohort, located).shift_jitter == pytest.approx(0.1, abs=0.04)


def test_stage_1_crops_training_pictures_whose_bone_is_blank(phantoms, cohort_dir):
    complete = load_cohort(phantoms, 3)
    study = complete.part("train").study.iloc[0]
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.study == study, UPRIGHT_COLUMNS] = ""
    partial = load_cohort(cohort_dir, 3)
    assert study not in [s.name for s in data_module(partial).training]
    assert study in [s.name for s in data_module(partial, labelled_bones(complete.images)).training]


def test_status_follows_the_bones_that_were_found(phantoms):
    cohort = load_cohort(phantoms, 3)
    images, bones = cohort.images[:10].drop(3), labelled_bones(cohort.images)
    bones = pd.concat([bones.drop([4, 6, 7]), bones.loc[[8]]])
    studies = locate_studies(images, bones, cohort.pictures, FORMAT, list(View))
    assert [(s.status, s.reason, list(s.regions)) for s in studies] == [
        ("ok", "", ["AP", "LA"]),
        ("single_view", "no LA picture", ["AP"]),
        ("single_view", "no bone found in AP", ["LA"]),
        ("not_assessed", "no bone found in AP; no bone found in LA", []),
        ("not_assessed", "2 bones found in AP (both wrists?)", []),
    ]


def test_a_whole_run_decodes_each_radiograph_once(phantoms, tmp_path, monkeypatch):
    decoded, decode = [], picture_store.decode_radiograph
    monkeypatch.setattr(
        picture_store, "decode_radiograph", lambda p: decoded.append(p) or decode(p)
    )
    quick_run(phantoms, tmp_path, "stage2.schedule.steps=12", localizer="one_stage")
    assert Counter(Counter(decoded).values()) == {1: 60}
