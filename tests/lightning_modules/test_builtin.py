from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from omegaconf import OmegaConf

from datamodules.images.image import View
from datamodules.images.radiograph import decode_radiograph, fingerprint
from datamodules.loaders.pretraining import pretraining_names
from datamodules.phantom import draw_wrist
from lightning_modules.bundle import BUILTIN_FOLDER, load_bundle
from lightning_modules.finder import WEIGHTS
from tests.helpers import REPOSITORY, SHARED, needs_shared

PAIRS = SHARED / "wrist-pairs"


@pytest.fixture(scope="module")
def model():
    return load_bundle("builtin")


def test_the_shipped_weights_stay_small_and_hold_one_finder():
    sizes = {file.name: file.stat().st_size for file in BUILTIN_FOLDER.iterdir()}
    assert WEIGHTS.name not in sizes
    assert sum(sizes.values()) < 7e6
    assert sum(sizes.values()) + WEIGHTS.stat().st_size < 20e6


def test_the_card_says_what_the_model_is_and_credits_its_data(model):
    text = " ".join(model.describe()).lower()
    for words in ("distal radius", "low-resolution", "untested on the scaphoid", "cc by 4.0"):
        assert words in text


def test_the_shipped_network_is_the_one_that_pretrain_builds(model):
    from experiments.pretraining.stage2_training import Recipe
    from experiments.training.setting_checks import validated

    settings = OmegaConf.load(REPOSITORY / "experiments" / "conf" / "pretrain.yaml").stage2
    assert model.members[0].method.spec == validated(Recipe, OmegaConf.to_object(settings)).spec


def test_it_reads_all_four_views_and_assesses_no_blank_image(model):
    assert model.members[0].method.views == list(View)
    wrist = draw_wrist(View.AP, 320, False, False, np.random.default_rng(0)).grey
    assert model.predict(ap=wrist).p_fracture is not None
    assert model.predict(ap=np.zeros_like(wrist)).status == "not_assessed"


@needs_shared
def test_it_knows_its_training_images(model):
    def knows(path: Path):
        return model.has_seen(fingerprint(decode_radiograph(path)))

    paths = {path.name: path for path in SHARED.glob("fracatlas/images/*/*.jpg")}
    assert all(knows(paths[name]) for name in pretraining_names()[::200])
    assert not any(knows(PAIRS / path) for path in pd.read_csv(PAIRS / "images.csv")["path"][::40])


@needs_shared
def test_it_tells_real_fractured_wrists_from_healthy_ones(model):
    """It guards against weights, crops and the finder drifting apart."""
    from sklearn.metrics import roc_auc_score

    studies = pd.read_csv(PAIRS / "images.csv").pivot(
        index=["fractured", "study"], columns="view", values="path"
    )
    some = studies.groupby("fractured").head(10)
    answers = [model.predict(ap=PAIRS / row.AP, la=PAIRS / row.LA) for row in some.itertuples()]
    scores = [answer.p_fracture or 0 for answer in answers]
    assert roc_auc_score(some.index.get_level_values("fractured"), scores) > 0.8
