import json
import shutil
import socket
from copy import deepcopy

import numpy as np
import pandas as pd
import pytest
import torch

from datamodules.cohort.cohort import load_cohort
from datamodules.cohort.studies import Status
from datamodules.errors import InputError
from datamodules.images.image import View
from datamodules.phantom import write_phantom_cohort
from experiments.export import export
from experiments.report import report
from experiments.results.folder import join, read_result
from experiments.results.identity import differences
from experiments.results.models import find_model
from lightning_modules.bundle import load_bundle
from lightning_modules.evaluation.thresholds import HeldOut
from lightning_modules.inference.answers import Answer, HeatMap, Marks, tabulate
from lightning_modules.inference.ensemble import average
from lightning_modules.stage1.familiarity import Familiarity
from tests.helpers import QUICK_STAGE2, TINY_STAGE1, command, configure, edit_table, quick_run


@pytest.fixture
def bundle(trained, tmp_path):
    return shutil.copytree(trained / "fold3/model", tmp_path / "any (folder)")


def pair(cohort, number=0):
    return [cohort / f"images/phantom{number:04}-{view}.png" for view in View]


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


@pytest.mark.parametrize("name", ["run", "run-0.2.0"])
def test_what_earlier_releases_stored_opens_whole(stored, tmp_path, name):
    run = stored / name
    result, cohort = read_result(run / "fold3"), load_cohort(stored / "cohort", 3)
    assert cohort.content_hash == result.metrics["cohort_hash"]
    model = load_bundle(run / "fold3/model")
    again = tabulate(model.assess_cohort(cohort.part("test"), cohort.pictures))
    assert model.thresholds == result.thresholds
    # Format 1 does not round its bone boxes, so another processor's crops can differ a little.
    np.testing.assert_allclose(again.studies.p_fracture, result.test.studies.p_fracture, atol=0.02)
    assert list(again.studies.status) == list(result.test.studies.status)

    command(report, f"runs={run}", f"out={tmp_path}/report", "wandb.mode=disabled")
    assert (
        pd.read_csv(tmp_path / "report/tables/studies.csv").auc[0] == result.metrics["study"]["auc"]
    )
    command(export, f"model={run}", f"out={tmp_path}/new")
    answer = load_bundle(tmp_path / "new").predict(*pair(stored / "cohort"))
    assert answer.p_fracture == model.predict(*pair(stored / "cohort")).p_fracture


def test_a_stored_fold_does_not_differ_by_settings_that_came_later(stored):
    result = read_result(stored / "run-0.2.0/fold3")
    config, cohort = deepcopy(result.config), result.metrics["cohort_hash"]
    config["stage2"] = configure(*QUICK_STAGE2, "stage2.schedule.learning_rate=1e-6")[1]["stage2"]
    assert differences(result, config, cohort) == []
    config["stage2"]["networks"] = 5
    assert differences(result, config, cohort) == ["stage2.networks: 1 → 5"]


def test_a_bundle_loads_offline_and_holds_no_name_or_path(bundle, stored, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    assert load_bundle(bundle).predict(*pair(stored / "cohort")).p_fracture is not None
    for file in bundle.iterdir():
        assert file.suffix in (".json", ".safetensors")
        for secret in (b"phantom0", b"images/", bytes(stored.parent)):
            assert secret not in file.read_bytes()
    assert "95% interval" in " ".join(json.loads((bundle / "model.json").read_text())["about"])


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[-9] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda b: flip_a_bit(b / "stage2.safetensors"), "stage2.safetensors.*checksum"),
        (lambda b: (b / "familiarity.safetensors").unlink(), "familiarity.safetensors is missing"),
        (lambda b: (b / "model.json").write_text("{"), "model.json.*damaged"),
        (lambda b: (b / "model.json").unlink(), "model.json is missing"),
        (lambda b: edit_json(b / "model.json", lambda c: c.pop("members")), "members"),
        (lambda b: edit_json(b / "model.json", lambda c: c.update(format_version=99)), "format 99"),
        (
            lambda b: edit_json(
                b / "model.json",
                lambda c: c["members"][0]["stage2"]["architecture"].update(backbone="hf-hub:a/b"),
            ),
            "no model named",
        ),
        (
            lambda b: edit_json(
                b / "model.json", lambda c: c["members"][0]["stage1"].update(kind="faster_rcnn")
            ),
            "needs Detectron2",
        ),
    ],
)
def test_a_bundle_that_cannot_work_is_refused_with_the_cause(bundle, damage, message, monkeypatch):
    monkeypatch.setattr("lightning_modules.stage1.detector.find_spec", lambda _: None)
    damage(bundle)
    with pytest.raises(InputError, match=message):
        find_model(bundle)


def test_an_ensemble_averages_and_takes_its_threshold_out_of_fold(trained, stored, tmp_path):
    command(export, f"model={trained}", f"out={tmp_path}/b", "sensitivity=1")
    ensemble, files = load_bundle(tmp_path / "b"), pair(stored / "cohort")
    folds = [load_bundle(trained / f"fold{fold}/model") for fold in (2, 3)]
    expected = np.mean([model.predict(*files).p_fracture for model in folds])
    assert ensemble.predict(*files).p_fracture == pytest.approx(expected)
    results = [read_result(trained / f"fold{fold}") for fold in (2, 3)]
    held_out = HeldOut.of(join([result.test for result in results]), results[0].truth)
    assert ensemble.thresholds.study == held_out.threshold(1)
    assert "new data only" in " ".join(ensemble.describe())


def test_an_ensemble_needs_most_members_and_shares_out_box_scores():
    def answer(probability, *boxes):
        marks = Marks(
            fractures=np.reshape(boxes, (-1, 6)), heat_map=HeatMap(np.ones(1), np.ones(4))
        )
        return Answer(Status.OK, "", probability, None, {View.AP: marks})

    refusal = Answer(Status.NOT_ASSESSED, "no bone")
    first = answer(0.8, [10, 10, 8, 4, 0, 0.9], [50, 50, 8, 4, 0, 0.8])
    joint = average([first, answer(0.4, [11, 10, 8, 4, 0, 0.5]), refusal])
    assert joint.p_fracture == pytest.approx(0.6)
    np.testing.assert_allclose(joint.marks[View.AP].fractures[:, [0, 5]], [[10, 0.7], [50, 0.4]])
    assert average([first, refusal]) is refusal
    assert not len(average([answer(0.1), answer(0.2)]).marks[View.AP].fractures)


def test_an_export_is_whole_or_absent_and_replaces_only_an_export(trained, tmp_path, monkeypatch):
    arguments = f"model={trained}/fold3", f"out={tmp_path}/b"
    with monkeypatch.context() as patch:
        patch.setattr("lightning_modules.bundle.write_versioned_json", lambda *_: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            command(export, *arguments)
    assert not list(tmp_path.glob("**/*.safetensors"))
    command(export, *arguments)
    with pytest.raises(InputError, match="overwrite=true"):
        command(export, *arguments)
    command(export, *arguments, "overwrite=true")
    (tmp_path / "b/notes.txt").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        command(export, *arguments, "overwrite=true")


def test_fine_tuning_starts_from_the_bundle_and_guards_the_test_fold(trained, stored, tmp_path):
    old, new = (load_bundle(run / "fold3/model").members[0] for run in (stored / "run", trained))
    for stage in (lambda member: member.localizer, lambda member: member.classifier.module):
        before, after = (dict(stage(member).named_parameters()) for member in (old, new))
        torch.testing.assert_close(after, before, atol=1e-4, rtol=0)
    start = f"init={trained}/fold3"
    with pytest.raises(InputError, match="has learnt from"):
        quick_run(stored / "cohort", tmp_path, start, "fold=1", *TINY_STAGE1, localizer="one_stage")
    with pytest.raises(InputError, match=r"stage2.architecture.context=True"):
        quick_run(stored / "cohort", tmp_path, f"init={stored}/run", "ablation=fusion")


def test_external_scores_another_cohort_and_refuses_the_models_own(trained, stored, tmp_path):
    other = write_phantom_cohort(tmp_path / "other", 4, 210)
    command(report, f"model={trained}/fold3/model", f"external={other}", f"out={tmp_path}/out")
    result, model = read_result(tmp_path / "out"), load_bundle(trained / "fold3/model")
    assert (result.metrics["study"]["studies"], result.thresholds) == (4, model.thresholds)
    assert result.test.studies.p_fracture[0] == pytest.approx(
        model.predict(*pair(other)).p_fracture
    )

    renamed = shutil.copytree(stored / "cohort", tmp_path / "renamed")
    with edit_table(renamed / "images.csv") as images:
        images[["study", "patient"]] += "x"
    for source, cohort in ((trained, renamed), (stored / "run", stored / "cohort")):
        with pytest.raises(InputError, match="trained on this cohort"):
            command(report, f"runs={source}", f"external={cohort}", f"out={tmp_path}/no")


def test_familiarity_passes_new_bones_of_the_same_kind_only():
    rng = np.random.default_rng(0)
    known, new = rng.normal(size=(2, 400, 30)).astype(np.float32)
    familiarity = Familiarity.fit(known, [str(row // 2) for row in range(400)])

    def passing(rows, confident):
        return np.mean([familiarity.accepts(row, confident) for row in rows])

    assert passing(new, False) == pytest.approx(0.95, abs=0.04)
    assert (passing(new, True), passing(new + 3, True)) == (1, 0)
