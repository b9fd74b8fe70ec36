from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.loaders.fracture_patches import OutlinedImage
from datamodules.loaders.pretraining import is_held_out
from datamodules.phantom import draw_wrist
from experiments.pretrain import pretrain
from experiments.pretraining import stage2
from lightning_modules.bundle import load_bundle
from tests.helpers import command

TINY = ["stage2.weights=random", "stage2.crop.size=64", "stage2.schedule.batch_size=4"]


@pytest.fixture
def drawn(monkeypatch):
    """Phantoms stand in for the download."""
    images = []
    for number in range(8):
        phantom = draw_wrist(View.AP, 160, False, number % 2 == 0, np.random.default_rng(number))
        name, fingerprint = f"IMG{10 * number:07}.jpg", f"{number + 1:010x}"
        images.append(
            OutlinedImage(name, phantom.grey, phantom.fractures, [phantom.wrist], fingerprint)
        )
    monkeypatch.setattr(stage2, "read_pretraining", lambda *_: images)
    return images


def run(out, *overrides):
    settings = ["part=stage2", "images=download", f"out={out}", "stage2.schedule.steps=2"]
    command(pretrain, *settings, *TINY, *overrides)


def test_the_bundle_knows_its_images_and_repeats_the_answers_that_set_its_threshold(
    drawn, phantoms, tmp_path, monkeypatch
):
    cohort = load_cohort(phantoms, None)
    cohort = replace(cohort, images=cohort.images[:12])
    monkeypatch.setattr(stage2, "_wrist_pairs", lambda _: nullcontext(cohort))
    run(tmp_path)
    model = load_bundle(tmp_path / "builtin")
    assert all(model.has_seen(image.fingerprint) for image in drawn)
    assert not any(map(model.has_seen, cohort.fingerprints.values()))
    answers = [named.answer for named in model.assess_cohort(cohort.images, cohort.store)]
    assessed = [answer.p_fracture for answer in answers if answer.p_fracture is not None]
    stored = model.card.held_out
    assert len(assessed) >= 4
    assert sorted(assessed) == pytest.approx(sorted(stored.fractured + stored.healthy), abs=1e-5)


def test_held_out_images_are_scored_and_never_trained_on(drawn, tmp_path, monkeypatch, capsys):
    trained_on, train = [], stage2.train

    def spy(images, *rest):
        trained_on.extend(images)
        return train(images, *rest)

    monkeypatch.setattr(stage2, "train", spy)
    monkeypatch.setattr("experiments.pretraining.stage2_metrics._BATCHES", 1)
    run(tmp_path, "stage2.hold_out=true")
    assert [image.name for image in trained_on] == [image.name for image in drawn[2:]]
    assert not any(is_held_out(image.name) for image in trained_on)
    assert "of 2 held-out images" in capsys.readouterr().out
    assert not (tmp_path / "builtin").exists()


def test_shares_that_do_not_sum_to_one_are_refused(tmp_path):
    with pytest.raises(InputError, match="sum to 1"):
        run(tmp_path, "stage2.shares.fracture=0.9")
