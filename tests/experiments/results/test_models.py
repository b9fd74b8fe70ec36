import shutil

import numpy as np
import pytest

from datamodules.errors import InputError
from datamodules.phantom import write_phantom_cohort
from experiments.export import export
from experiments.report import report
from experiments.results.folder import join, read_result
from lightning_modules.bundle import load_bundle
from lightning_modules.evaluation.thresholds import HeldOut
from tests.helpers import command, edit_table, pair


def test_an_ensemble_averages_and_takes_its_threshold_out_of_fold(trained, stored, tmp_path):
    command(export, f"model={trained}", f"out={tmp_path}/b", "sensitivity=1")
    ensemble, files = load_bundle(tmp_path / "b"), pair(stored / "cohort")
    folds = [load_bundle(trained / f"fold{fold}/model") for fold in (2, 3)]
    expected = np.mean([model.predict(*files).p_fracture for model in folds])
    assert ensemble.predict(*files).p_fracture == pytest.approx(expected, abs=1e-4)
    results = [read_result(trained / f"fold{fold}") for fold in (2, 3)]
    held_out = HeldOut.of(join([result.test for result in results]), results[0].truth)
    assert ensemble.thresholds.study == held_out.threshold(1)
    assert "new data only" in " ".join(ensemble.describe())


def test_an_export_is_whole_or_absent_and_replaces_only_an_export(stored, tmp_path, monkeypatch):
    arguments = f"model={stored}/texture-0.3.0", f"out={tmp_path}/b"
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
    with pytest.raises(InputError, match=r"notes\.txt"):
        command(export, *arguments, "overwrite=true")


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
