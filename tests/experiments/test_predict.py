import shutil
import subprocess

import cv2
import highdicom as hd
import numpy as np
import pandas as pd
import pydicom
import pytest
from pydicom import uid
from shapely import Polygon

from datamodules import read_radiograph
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS, to_corners
from experiments.predict import predict
from lightning_modules.bundle import load_bundle
from tests.dicom_files import dataset, noise, save
from tests.helpers import command, quick_run, read_text_table

FRACTURED = "phantom0000"


@pytest.fixture(scope="module")
def model(trained):
    return load_bundle(trained / "fold3/model")


@pytest.fixture
def predicted(trained, tmp_path):
    def run(*overrides):
        command(predict, f"model={trained}/fold3", f"out={tmp_path}/out", *overrides)
        return read_text_table(tmp_path / "out/predictions.csv").set_index("study")

    return run


@pytest.fixture
def greys(stored):
    files = (stored / f"cohort/images/{FRACTURED}-{view}.png" for view in ("AP", "LA"))
    return [cv2.imread(str(file), cv2.IMREAD_UNCHANGED) for file in files]


def write_study(folder, greys, number=1, **tags):
    for grey, view in zip(greys, ("PA", "LL"), strict=True):
        known = {"StudyInstanceUID": f"1.2.{number}", "SeriesInstanceUID": uid.generate_uid()}
        save(dataset(grey, ViewPosition=view, **known | tags), folder / f"{number}/IM{view}0000")


def test_it_repeats_the_folds_predictions_in_a_folder_and_alone(
    trained, stored, predicted, model, tmp_path
):
    table = predicted(f"input={stored}/cohort/images")
    expected = read_text_table(trained / "fold3/predictions.csv").set_index("study")
    pd.testing.assert_frame_equal(table.loc[expected.index], expected.drop(columns="fractured"))
    boxes, theirs = (
        pd.read_csv(run / "boxes.csv") for run in (tmp_path / "out", trained / "fold3")
    )
    ours = boxes[boxes.study.isin(expected.index)]
    np.testing.assert_allclose(ours[ROTATED_COLUMNS], theirs[ROTATED_COLUMNS])
    assert len(list((tmp_path / "out/overlays").iterdir())) == len(table) == 20
    page = (tmp_path / "out/report.html").read_text()
    in_page = sorted(table.index[table.p_fracture != ""], key=lambda s: page.index(f">{s}<"))
    assert table.p_fracture[in_page].astype(float).is_monotonic_decreasing
    assert "Studies that the model learnt from, so that their answers flatter: 16" in page

    name = expected.index[expected.p_fracture != ""][0]
    ap, la = (stored / f"cohort/images/{name}-{view}.png" for view in ("AP", "LA"))
    alone = predicted(f"ap={ap}", f"la={la}", "study=00123", "overwrite=true").p_fracture["00123"]
    from_arrays = model.predict(read_radiograph(ap), read_radiograph(la)).p_fracture
    for probability in (float(alone), from_arrays, model.predict(str(ap), la).p_fracture):
        assert probability == pytest.approx(float(expected.p_fracture[name]), abs=1e-4)


def test_the_file_format_does_not_change_the_answer(model, greys, tmp_path):
    def as_png(pixels, path):
        cv2.imwrite(f"{path}.png", pixels)
        return f"{path}.png"

    writers = [
        as_png,
        lambda grey, path: as_png(grey * np.uint16(16), path),
        lambda grey, path: save(dataset(4095 - grey * np.uint16(16), 12, "MONOCHROME1"), path),
    ]
    answers = [
        model.predict(*(write(grey, tmp_path / str(view)) for view, grey in enumerate(greys)))
        for write in writers
    ]
    assert np.ptp([answer.p_fracture for answer in answers]) < 0.02


@pytest.mark.parametrize(
    "picture",
    [
        np.zeros((200, 160)),
        noise(0, (200, 160)),
        np.ones((1, 1)),
        np.full((9, 9), np.nan),
        np.ones(7),
    ],
)
def test_what_is_no_wrist_is_not_assessed(model, picture):
    answer = model.predict(picture, picture)
    assert (answer.status, answer.p_fracture, answer.decision) == ("not_assessed", None, None)
    assert answer.reason


def test_a_confident_bone_in_noise_or_a_blank_is_not_assessed(model, monkeypatch):
    bone = np.array([[60, 80, 90, 110, 1.0]])
    monkeypatch.setattr(model.members[0].localizer, "locate", lambda _: bone)
    answer = model.predict(noise(0, (200, 160)), np.zeros((200, 160)))
    assert answer.reason == "only noise in AP; a flat region in LA"


def test_an_unfamiliar_crop_is_not_assessed(trained, greys):
    model = load_bundle(trained / "fold3/model")
    model.members[0].familiarity.mean += 10
    answer = model.predict(*greys)
    assert answer.status == "not_assessed"
    assert answer.reason.count("a crop unlike the training crops") == 2


@pytest.mark.parametrize(
    ("usual", "status"),
    [
        ([True, True], "not_assessed"),
        ([False, False], "not_assessed"),
        ([True, False], "single_view"),
    ],
)
def test_a_picture_with_two_bones_is_never_used(model, greys, monkeypatch, usual, status):
    member, alone = model.members[0], model.predict(la=greys[1]).p_fracture
    locate, verdicts, copies = member.localizer.locate, iter([True, *usual]), iter([2, 1])
    monkeypatch.setattr(member.localizer, "locate", lambda p: locate(p).repeat(next(copies), 0))
    monkeypatch.setattr(member.familiarity, "accepts", lambda *_: next(verdicts))
    answer = model.predict(*greys)
    assert (answer.status, answer.p_fracture) == (
        status,
        alone if status == "single_view" else None,
    )


def test_bad_files_stop_nothing_and_every_file_is_accounted_for(predicted, greys, tmp_path):
    folder = tmp_path / "in"
    write_study(folder, greys, 1, AccessionNumber="good")
    write_study(folder, greys, 2, AccessionNumber="cut")
    (folder / "2/IMLL0000").write_bytes((folder / "2/IMLL0000").read_bytes()[:-99])
    for view, patient in (("AP", "a"), ("LL", "b")):
        tags = {"StudyInstanceUID": "1.3", "AccessionNumber": "mixed", "PatientID": patient}
        save(dataset(greys[0], ViewPosition=view, **tags), folder / patient)
    for name in ("lone_AP.png", "which.png", "half_AP.png"):
        cv2.imwrite(str(folder / name), greys[0])
    (folder / "half_LA.png").write_bytes(b"")
    (folder / "notes.txt").write_text("x")
    (folder / ".hidden").write_text("x")

    table = predicted(f"input={folder}")
    refused = dict.fromkeys(["cut", "half", "mixed", "which"], "not_assessed")
    assert table.status.to_dict() == {"good": "ok", "lone": "single_view", **refused}
    assert set(table.decision[list(refused)]) == {""}
    assert "IMLL0000" in table.reason["cut"]
    assert "different patients" in table.reason["mixed"]
    files = read_text_table(tmp_path / "out/files.csv")
    inputs = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    assert sorted(files.path) == sorted(inputs)
    assert len(list((tmp_path / "out/dicom").iterdir())) == 2

    answers = read_text_table(tmp_path / "out/undecided.csv").assign(view="PA")
    answers.to_csv(tmp_path / "sheet.csv", index=False, sep=";")
    again = predicted(f"input={folder}", f"sheet={tmp_path}/sheet.csv", "overwrite=true")
    assert again.p_fracture["which"] == table.p_fracture["lone"]


def test_names_stay_text_and_inside_the_output(predicted, greys, tmp_path):
    names = ["=1+1", "../x", "<b>x</b>", "..\\x"]
    for number, name in enumerate(names):
        write_study(tmp_path / "in", greys, number, AccessionNumber=name.replace("\\", "|"))
    table = predicted(f"input={tmp_path}/in")
    assert set(table.index) == {"'=1+1", "../x", "<b>x</b>", "..|x"}
    assert "<b>x</b>" not in (tmp_path / "out/report.html").read_text()
    assert len(list((tmp_path / "out/overlays").iterdir())) == 4
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


def test_bad_commands_are_refused_before_any_work(predicted, phantoms, tmp_path):
    for overrides, message in [
        ([], "either input="),
        ([f"input={tmp_path}/nowhere"], "no folder"),
        ([f"ap={tmp_path}/absent.png"], "no file"),
        ([f"input={phantoms}", "sensitivity=95"], "at most 1"),
        ([f"input={phantoms}", f"model={tmp_path}"], "holds no model"),
        ([f"input={phantoms}", f"out={phantoms}", "overwrite=true"], "did not write"),
    ]:
        with pytest.raises(InputError, match=message):
            predicted(*overrides)
    quick_run(phantoms, tmp_path / "run")
    with pytest.raises(InputError, match="localizer=annotated"):
        predicted(f"input={phantoms}", f"model={tmp_path}/run")
    assert not (tmp_path / "out").exists()


@pytest.fixture
def dicom_out(predicted, greys, tmp_path):
    """One study with every tag, one with the fewest, and one that is not assessed."""
    patient = {"PatientName": "Müller^Zoë", "PatientID": "7", "SpecificCharacterSet": "ISO_IR 100"}
    write_study(tmp_path / "in", greys, 1, Laterality="L", StudyDate="20240102", **patient)
    write_study(tmp_path / "in", greys, 2)
    write_study(tmp_path / "in", [grey * 0 for grey in greys], 3)
    predicted(f"input={tmp_path}/in")
    return sorted((tmp_path / "out/dicom").iterdir())


def test_dicom_results_lie_in_the_source_study_and_on_the_fracture(dicom_out, stored, tmp_path):
    capture, report = pydicom.dcmread(dicom_out[0]), hd.sr.srread(dicom_out[1])
    for result in (capture, report):
        assert (result.StudyInstanceUID, result.PatientName) == ("1.2.1", "Müller^Zoë")
        assert "RESEARCH" in result.SeriesDescription
    overlay = cv2.imread(str(sorted((tmp_path / "out/overlays").iterdir())[0]))
    np.testing.assert_array_equal(capture.pixel_array, overlay[..., ::-1])

    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    (finding,) = report.content.get_image_measurement_groups()
    probability = pd.read_csv(tmp_path / "out/predictions.csv").p_fracture[0]
    assert finding.get_measurements()[0].value == pytest.approx(probability, abs=1e-6)
    assert finding.get_qualitative_evaluations()[0].value.meaning == "Present"
    (refused,) = hd.sr.srread(dicom_out[5]).content.get_image_measurement_groups()
    assert refused.get_qualitative_evaluations()[0].value.meaning == "Undetermined"

    truth = pd.read_csv(stored / "cohort/fractures.csv").set_index("path")
    outline = report.content.get_planar_roi_measurement_groups()[0].roi
    source = outline.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
    assert source == pydicom.dcmread(tmp_path / "in/1/IMPA0000").SOPInstanceUID
    true = Polygon(to_corners(truth.loc[[f"images/{FRACTURED}-AP.png"]].to_numpy())[0])
    found = Polygon(outline.value)
    assert found.intersection(true).area / found.union(true).area > 0.3


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_odd_tags_are_passed_on_and_a_missing_uid_costs_only_the_dicom(predicted, greys, tmp_path):
    write_study(tmp_path / "in", greys, 1, StudyDate="2024.01.02", PatientSex="W", PatientName="x")
    write_study(tmp_path / "in", greys, 2, SeriesInstanceUID="")
    assert list(predicted(f"input={tmp_path}/in").status) == ["ok", "ok"]
    written = list(map(pydicom.dcmread, (tmp_path / "out/dicom").iterdir()))
    assert [(data.StudyDate, data.PatientSex) for data in written] == [("2024.01.02", "W")] * 2
    assert "the source has no SeriesInstanceUID" in (tmp_path / "out/report.html").read_text()


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="no dicom3tools")
def test_dicom_results_pass_dciodvfy(dicom_out):
    assert len(dicom_out) == 6
    for file in dicom_out:
        checked = subprocess.run(
            ["dciodvfy", file], capture_output=True, text=True, errors="replace"
        )
        assert not [line for line in checked.stderr.splitlines() if line.startswith("Error")]
        assert ("ComprehensiveSR" if "report" in file.name else "SCImage") in checked.stderr
