from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.cohort.studies import SearchedImage
from datamodules.errors import InputError
from datamodules.geometry.excerpts import Excerpt
from datamodules.geometry.mapping import Affine
from datamodules.images.image import View
from datamodules.images.radiograph import read_image
from experiments.combine import combine as combine_command
from experiments.predict import predict
from experiments.reporting.study_report import report_runs
from experiments.results.folder import read_result
from experiments.training.fold import run_fold
from lightning_modules.bundle import load_bundle
from lightning_modules.evaluation.rules import combine
from lightning_modules.inference.answers import tabulate
from lightning_modules.texture import search
from lightning_modules.texture.maps import MAPS
from tests.helpers import QUICK_STAGE1, TINY_STAGE1, command, configure, edit_table, quick_run
from tests.stubs import CohortFinder, FixedFinder

SMALL = [
    "texture.search={folds:3,shrinkage:[0.9],C:[1],gamma:[0.5,2],degree:[2]}",
    "texture.preset.grid={columns:3,rows:3}",
]


def texture_run(data, out, *overrides):
    place = [f"data={data}", f"out={out}", "fold=3", "wandb.mode=disabled", "localizer=annotated"]
    return run_fold(configure("recipe=texture", "finder=none", *place, *SMALL, *overrides)[0])


@pytest.fixture(scope="module")
def finished(phantoms, tmp_path_factory):
    root = tmp_path_factory.mktemp("texture")
    texture_run(phantoms, root / "texture")
    quick_run(phantoms, root / "fast")
    return root


def test_a_fold_has_the_networks_files_and_a_bundle_that_repeats_it(finished, phantoms):
    names = [{p.name for p in (finished / run / "fold3").iterdir()} for run in ("texture", "fast")]
    assert names[0] == names[1]
    result, cohort = read_result(finished / "texture/fold3"), load_cohort(phantoms, 3)
    assert set(result.validation.studies.study) == set(cohort.known().study)
    model = load_bundle(finished / "texture/fold3/model")
    again = tabulate(model.assess_cohort(cohort.part("test"), cohort.store))
    assert result.test.studies.p_fracture.notna().all()
    np.testing.assert_allclose(again.studies.p_fracture, result.test.studies.p_fracture)
    page = (finished / "texture/fold3/report.html").read_text()
    assert all(f'class="{drawn}"' in page for drawn in ("contour", "orientation", "heat"))


def test_a_tiny_or_flat_region_is_not_assessed(finished, phantoms):
    model = load_bundle(finished / "texture/fold3/model")
    pixels = load_cohort(phantoms, 3).store["images/phantom0000-AP.png"].pixels
    tiny = Excerpt(pixels, Affine()).labelled(np.array([70, 90, 78, 98.0]))
    flat = Excerpt(0 * pixels, Affine()).labelled(np.array([9, 9, 90, 90.0]))
    images = [SearchedImage(View.AP, [tiny]), SearchedImage(View.LA, [flat])]
    answer = model.members[0].assess(images)
    assert answer.reason == "AP: a region of 8×8 px, too small for its grid; LA: a flat region"
    assert answer.p_fracture is None


def test_it_answers_alike_for_a_wrist_that_lies_otherwise(phantoms, tmp_path, monkeypatch):
    finder = CohortFinder(phantoms, bone_share=0.6).install(monkeypatch)
    texture_run(phantoms, tmp_path, "finder=builtin", "localizer=wrist")
    model, path = load_bundle(tmp_path / "fold3/model"), "images/phantom0003-AP.png"
    image, [wrist] = read_image(phantoms / path, View.AP), finder.wrists[path]
    turned = replace(image, pixels=65535 - np.rot90(image.pixels))
    lying = replace(wrist, x=wrist.y, y=160 - wrist.x, direction=180, inverted=True)
    answer = replace(model, finder=FixedFinder(lying)).assess([turned])
    assert answer.p_fracture == pytest.approx(model.assess([image]).p_fracture, abs=0.02)


def test_predict_applies_it_after_a_localizer(phantoms, tmp_path, monkeypatch):
    CohortFinder(phantoms).install(monkeypatch)
    start = [
        "finder=builtin",
        *TINY_STAGE1,
        *QUICK_STAGE1,
        "texture.preset.grid={columns:1,rows:1}",
    ]
    expected = texture_run(phantoms, tmp_path / "run", *start).test.studies
    command(predict, f"model={tmp_path}/run", f"input={phantoms}", f"out={tmp_path}/out")
    found = pd.read_csv(tmp_path / "out/predictions.csv").set_index("study").loc[expected.study]
    assert found.p_fracture.notna().any()
    np.testing.assert_allclose(found.p_fracture, expected.p_fracture)


def test_mean_maps_are_refitted_inside_and_test_labels_choose_nothing(
    finished, cohort_dir, tmp_path, monkeypatch
):
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[images.fold == "3", "fractured"] = "1"
    sizes, fit = [], search.Norm.fit
    monkeypatch.setattr(
        search.Norm, "fit", lambda *given: sizes.append(len(given[2])) or fit(*given)
    )
    result, first = texture_run(cohort_dir, tmp_path), read_result(finished / "texture/fold3")
    assert sizes == [16, 16, 16] * 8 + [24] * 8 + [16] * 8 * 3  # search, model, inner folds
    assert result.thresholds == first.thresholds
    np.testing.assert_allclose(result.test.studies.p_fracture, first.test.studies.p_fracture)


@pytest.mark.parametrize("sides", ["mirror", "separate"])
def test_frontal_views_alone_work_with_sides_known_in_part(cohort_dir, tmp_path, sides):
    (cohort_dir / "fractures.csv").unlink()
    with edit_table(cohort_dir / "images.csv") as images:
        images.loc[:40, "side"] = ""
        images.loc[(images.view == "LA") & (images.index > 3)] = None
    result = texture_run(cohort_dir, tmp_path, f"texture.preset.sides={sides}")
    assert set(result.test.studies.status) == {"ok"}
    assert not [column for column in result.members if "LA" in column]


def test_too_few_cases_for_the_inner_folds_is_a_clear_error(phantoms, tmp_path):
    with pytest.raises(InputError, match=r"fractured studies.*too few for 12 inner folds"):
        texture_run(phantoms, tmp_path, "texture.search.folds=12")


def test_runs_combine_on_validation_and_the_report_compares_all(finished):
    members = f"runs={finished}/fast,{finished}/texture"
    command(combine_command, members, f"out={finished}/both", "rule=auto")
    fast, texture, both = (read_result(finished / n / "fold3") for n in ("fast", "texture", "both"))
    assert list(both.validation.studies.study) == list(fast.validation.studies.study)
    joint = np.column_stack([run.test.studies.p_fracture for run in (fast, texture)])
    expected = combine(both.metrics["training"]["rule"], joint, 0.4)
    assert list(np.argsort(both.test.studies.p_fracture)) == list(np.argsort(expected))

    report_runs(finished)
    maps = pd.read_csv(finished / "tables/texture_maps.csv")
    assert list(maps["map"]) == [f"{v} {m}" for v in ("AP", "LA") for m in MAPS]
    assert "Gini SVM sensitivity_low" in maps
    assert len(pd.read_csv(finished / "tables/texture_rules.csv")) == 5 + 8
    assert len(pd.read_csv(finished / "tables/paired_tests.csv")) == 3
