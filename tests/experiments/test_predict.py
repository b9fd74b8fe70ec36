import json
import shutil
import subprocess

import cv2
import highdicom as hd
import numpy as np
import pandas as pd
import pydicom
import pytest
from omegaconf import OmegaConf
from pydicom import uid
from pydicom.sr.codedict import codes as all_codes

from datamodules import read_radiograph
from datamodules.errors import InputError
from datamodules.geometry.boxes import ROTATED_COLUMNS
from experiments.predict import predict
from experiments.reporting.overlay import FRACTURE, TILE
from lightning_modules.bundle import load_bundle
from tests.dicom_files import dataset, save
from tests.helpers import command, prepared, read_text_table
from tests.marker_model import BAR, NOTE, marker_model, wrist


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "in").mkdir()
    return tmp_path / "in"


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def predicted(folder, out, monkeypatch):
    """With the marker model. Without `ap=`, on `folder`."""
    monkeypatch.setattr("experiments.results.models.find_model", lambda *_: marker_model())

    def run(*settings):
        source = [] if any(s.startswith("ap=") for s in settings) else [f"input={folder}"]
        command(predict, "model=markers", f"out={out}", *source, *settings)
        return read_text_table(out / "predictions.csv").set_index("study")

    return run


def write_png(path, *drawing):
    cv2.imwrite(str(path), wrist(*drawing))


def write_study(folder, number=1, fractured=False, **tags):
    files = []
    for view, position in (("AP", "PA"), ("LA", "LL")):
        known = {"StudyInstanceUID": f"1.2.{number}", "SeriesInstanceUID": uid.generate_uid()}
        grey = wrist(number, view, fractured and view == "AP")
        data = dataset(grey, ViewPosition=position, **known | tags)
        files.append(save(data, folder / f"{number}/IM{position}0000"))
    return files


def test_it_repeats_a_folds_predictions_in_a_folder_and_alone(trained, out, tmp_path):
    fold = trained / "fold3"
    cohort = read_text_table(fold / "details/truth_images.csv")
    root = OmegaConf.load(fold / "config.yaml").data
    command(predict, f"model={fold}", f"input={root}", f"out={out}")
    table = pd.read_csv(out / "predictions.csv", index_col="study")
    expected = pd.read_csv(fold / "predictions.csv", index_col="study")
    assert expected.p_fracture.notna().any()
    tested = table.loc[expected.index]
    pd.testing.assert_frame_equal(tested, expected[table.columns], check_dtype=False, atol=1e-4)
    boxes, theirs = (pd.read_csv(run / "boxes.csv") for run in (out, fold))
    ours = boxes[boxes.study.isin(expected.index)]
    np.testing.assert_allclose(ours[ROTATED_COLUMNS], theirs[ROTATED_COLUMNS], atol=0.01)
    page = (out / "report.html").read_text()
    assert f"so their answers are optimistic: {len(table) - len(expected)}." in page

    name = expected.p_fracture.first_valid_index()
    ap, la = (f"{root}/{path}" for path in cohort.path[cohort.study == name])
    command(predict, f"model={fold}", f"ap={ap}", f"la={la}", f"out={tmp_path}/alone")
    alone = pd.read_csv(tmp_path / "alone/predictions.csv").p_fracture[0]
    from_arrays = load_bundle(fold / "model").predict(read_radiograph(ap), read_radiograph(la))
    assert [alone, from_arrays.p_fracture] == pytest.approx([table.p_fracture[name]] * 2, abs=1e-4)


def test_every_view_and_repeat_is_assessed(predicted, folder, out):
    names = ["00123_L_AP0", "00123_L_AP1", "00123_L_LAT", "00123_L_OBL"]
    for seed, name in enumerate(names):
        write_png(folder / f"{name}.png", seed, name[8:10], name.endswith("AP0"))
    shutil.copy(folder / "00123_L_AP1.png", folder / "00123_L_AP2.png")
    assert predicted()[["status", "decision"]].to_numpy().tolist() == [["ok", "1"]]
    boxes = pd.read_csv(out / "boxes.csv")
    assert list(boxes.path[boxes.kind == "bone"]) == [f"{name}.png" for name in names]
    files = read_text_table(out / "files.csv").set_index("path")
    assert "copy" in files.reason["00123_L_AP2.png"]
    overlay = cv2.imread(str(out / files.overlay["00123_L_OBL.png"]))
    assert overlay.shape[0] // TILE == 4


def test_two_patients_with_one_study_name_get_an_answer_each(predicted, folder, tmp_path):
    rows = ["path,side,Study ID,patient"]
    for number, patient in enumerate("ab"):
        files = write_study(folder, number, patient == "a", PatientID=patient)
        rows += [f"{file.relative_to(folder)},,1,{patient}" for file in files]
    (tmp_path / "sheet.csv").write_text("\n".join(rows))
    assert predicted(f"sheet={tmp_path}/sheet.csv").decision.to_dict() == {"a-1": "1", "b-1": "0"}

    (tmp_path / "sheet.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))
    (joined,) = predicted(f"sheet={tmp_path}/sheet.csv", "overwrite=true").itertuples()
    assert joined.status == "not_assessed"
    assert "different patients" in joined.reason


@pytest.mark.parametrize(
    ("ap", "la", "side", "cause"),
    [
        ("1/IMPA0000", "2/IMLL0000", "", "different visits"),
        ("1/IMPA0000", "3/IMLL0000", "", "different patients"),
        ("1/IMPA0000", "1/IMLL0000", "L", "marked as R"),
        ("1/IMLL0000", "1/IMPA0000", "", "tagged as"),
        ("one.png", "one.png", "", "same image"),
    ],
)
def test_command_and_call_refuse_alike(predicted, folder, out, ap, la, side, cause):
    write_study(folder, 1, Laterality="R", PatientID="a")
    write_study(folder, 2)
    write_study(folder, 3, PatientID="b", StudyInstanceUID="1.2.1")
    write_png(folder / "one.png", 0)
    (row,) = predicted(
        f"ap={folder / ap}", f"la={folder / la}", f"side={side or 'null'}"
    ).itertuples()
    answer = marker_model().predict(folder / ap, folder / la, side)
    assert (row.status, answer.status) == ("not_assessed", "not_assessed")
    assert cause in row.reason
    assert row.reason == answer.reason
    assert not (out / "dicom").exists()


def test_a_sheets_side_against_the_tags_is_refused(predicted, folder, tmp_path):
    files = write_study(folder, Laterality="R")
    rows = [f"{file.relative_to(folder)},L" for file in files]
    (tmp_path / "sheet.csv").write_text("\n".join(["path,side", *rows]))
    assert set(predicted(f"sheet={tmp_path}/sheet.csv").status) == {"not_assessed"}


def test_images_of_unknown_view_take_the_finders_and_a_sheet_pairs_them(predicted, folder, out):
    write_png(folder / "a.png", 0, "AP")
    write_png(folder / "b.png", 1, "LA")
    assert list(predicted().status) == ["single_view"] * 2
    files = read_text_table(out / "files.csv")
    assert (list(files.view), set(files.view_from)) == (["AP", "LA"], {"finder"})
    sheet = folder.with_name("sheet.csv")
    read_text_table(out / "undecided.csv").assign(study="s").to_csv(sheet, index=False, sep=";")
    assert predicted(f"sheet={sheet}", "overwrite=true").status.to_dict() == {"s": "ok"}


def test_bad_files_stop_nothing_and_every_file_is_accounted_for(predicted, folder, out):
    write_study(folder, 1, AccessionNumber="good")
    cut = write_study(folder, 2, AccessionNumber="cut")[1]
    cut.write_bytes(cut.read_bytes()[:-99])
    for seed, name in enumerate(["lone_AP.png", "half_AP.png"]):
        write_png(folder / name, seed)
    cv2.imwrite(str(folder / "blank_AP.png"), np.zeros((1, 1), np.uint8))
    for name in ("half_LA.png", "notes.txt", ".hidden"):
        (folder / name).write_bytes(b"")

    table = predicted()
    refused = dict.fromkeys(["cut", "half", "blank"], "not_assessed")
    assert table.status.to_dict() == {"good": "ok", "lone": "single_view", **refused}
    assert set(table.decision[list(refused)]) == {""}
    assert "IMLL0000" in table.reason["cut"]
    files = read_text_table(out / "files.csv")
    inputs = [file.relative_to(folder).as_posix() for file in folder.rglob("*") if file.is_file()]
    assert sorted(files.path) == sorted(inputs)
    assert set(files.path[files.reason == ""]) == {"1/IMPA0000", "1/IMLL0000", "lone_AP.png"}
    assert len(list((out / "dicom").iterdir())) == 2


@pytest.mark.parametrize(("lost", "warned"), [(1, False), (2, True)])
def test_a_loss_of_over_a_tenth_comes_first(predicted, folder, out, capsys, lost, warned):
    for number in range(10):
        write_png(folder / f"{number}_AP.png", number)
        cv2.imwrite(str(folder / f"{number}_LA.png"), wrist(number, "LA") * (number >= lost))
    predicted()
    first = capsys.readouterr().out.splitlines()[0]
    for text in (first, (out / "report.html").read_text()):
        assert ("WARNING: 2 of 10 studies" in text) == warned
    assert first.endswith("no wrist found.") == warned


def test_the_answers_do_not_depend_on_the_cores(predicted, folder, out, monkeypatch):
    for number in range(6):
        write_study(folder, number, number % 2)
    written = []
    for cores in (1, 4):
        monkeypatch.setattr(cv2, "getNumberOfCPUs", lambda cores=cores: cores)
        table = predicted("overwrite=true")
        files = [path for path in out.rglob("[!.]*.*") if path.suffix != ".dcm"]
        written.append({path: path.read_bytes() for path in files})
    assert written[0] == written[1]
    page = (out / "report.html").read_text()
    in_page = sorted(table.index, key=lambda study: page.index(f">{study}<"))
    assert table.p_fracture[in_page].astype(float).is_monotonic_decreasing
    assert NOTE in page


def test_only_a_suspected_fracture_is_outlined_and_where_it_lies(predicted, folder, out):
    write_study(folder, 1, True)
    write_study(folder, 2)
    predicted()
    suspected, clear = (cv2.imread(str(png))[..., ::-1] for png in sorted(out.glob("overlays/*")))
    assert not (clear == FRACTURE).all(axis=2).any()
    whole_ap = suspected[-2 * TILE : -TILE, :TILE]
    x, y, w, h = cv2.boundingRect((whole_ap == FRACTURE).all(axis=2).astype(np.uint8))
    zoom = TILE / 200
    expected = np.array(BAR) * zoom + [(TILE - 140 * zoom) / 2, 0] * 2
    np.testing.assert_allclose([x, y, x + w, y + h], expected, atol=2)


def test_its_boxes_import_as_labels(predicted, folder, out, tmp_path):
    write_study(folder, 1, True)
    write_study(folder, 2)
    predicted()
    assert len(json.loads((out / "boxes.coco.json").read_text())["images"]) == 4
    images = prepared(folder, tmp_path / "cohort", f"labels={out}/boxes.coco.json", "format=coco")
    assert list(images.fractured) == ["1", "1", "", ""]  # an unchecked model calls none healthy
    fractures = pd.read_csv(tmp_path / "cohort/fractures.csv")
    bar = fractures[fractures.path.str.endswith("1/IMPA0000")]
    np.testing.assert_allclose(bar[ROTATED_COLUMNS], [[62, 93, 24, 6, 0]], atol=0.01)


def test_names_stay_text_and_inside_the_output(predicted, folder, out, tmp_path):
    for number, name in enumerate(["=1+1", "../x", "<b>x</b>", "..|x"]):
        write_study(folder, number, AccessionNumber=name)
    assert set(predicted().index) == {"'=1+1", "../x", "<b>x</b>", "..|x"}
    assert "<b>x</b>" not in (out / "report.html").read_text()
    assert len(list((out / "overlays").iterdir())) == 4
    assert {path.name for path in tmp_path.iterdir()} == {"in", "out"}


def test_bad_commands_are_refused_before_any_work(predicted, folder, out, tmp_path):
    write_study(folder)
    for settings, message in [
        (["input=null"], "either input="),
        ([f"input={tmp_path}/nowhere"], "no folder"),
        ([f"ap={tmp_path}/absent.png"], "no file"),
        (["side=L"], "for one study"),
        (["accelerator=tpu"], "auto, cpu or cuda"),
        ([f"out={folder}", "overwrite=true"], "did not write"),
    ]:
        with pytest.raises(InputError, match=message):
            predicted(*settings)
    assert not out.exists()


@pytest.fixture
def dicom_out(predicted, folder, out):
    """One study with every tag, one with the fewest, and one that is not assessed."""
    patient = {"PatientName": "Müller^Zoë", "PatientID": "7", "SpecificCharacterSet": "ISO_IR 100"}
    write_study(folder, 1, True, Laterality="L", StudyDate="20240102", **patient)
    write_study(folder, 2)
    blank = dataset(wrist(0) * 0, StudyInstanceUID="1.2.3", SeriesInstanceUID="1.3")
    save(blank, folder / "blank")
    predicted()
    return sorted((out / "dicom").iterdir())


def test_dicom_results_lie_in_the_source_study_and_on_the_fracture(dicom_out, folder, out):
    capture, report = pydicom.dcmread(dicom_out[0]), hd.sr.srread(dicom_out[1])
    for result in (capture, report):
        assert (result.StudyInstanceUID, result.PatientName) == ("1.2.1", "Müller^Zoë")
        assert "RESEARCH" in result.SeriesDescription
    overlay = cv2.imread(str(sorted((out / "overlays").iterdir())[0]))
    np.testing.assert_array_equal(capture.pixel_array, overlay[..., ::-1])
    assert capture.Laterality == "L"
    assert NOTE in capture.ImageComments
    assert NOTE.encode() in dicom_out[1].read_bytes()

    assert report.ContentTemplateSequence[0].TemplateIdentifier == "1500"
    (finding,) = report.content.get_image_measurement_groups()
    probability = pd.read_csv(out / "predictions.csv").p_fracture[0]
    assert finding.get_measurements()[0].value == pytest.approx(probability, abs=1e-6)
    outline = report.content.get_planar_roi_measurement_groups()[0].roi
    source = outline.ContentSequence[0].ReferencedSOPSequence[0].ReferencedSOPInstanceUID
    assert source == pydicom.dcmread(folder / "1/IMPA0000").SOPInstanceUID
    np.testing.assert_allclose([*outline.value.min(axis=0), *outline.value.max(axis=0)], BAR)


def test_a_dicom_report_outlines_a_fracture_only_where_it_is_present(dicom_out):
    codes = all_codes.SCT
    verdicts = [codes.Present, codes.Absent, codes.Undetermined]
    for file, verdict in zip(dicom_out[1::2], verdicts, strict=True):
        content = hd.sr.srread(file).content
        (finding,) = content.get_image_measurement_groups()
        assert finding.get_qualitative_evaluations()[0].value == verdict
        assert bool(content.get_planar_roi_measurement_groups()) == (verdict == codes.Present)


@pytest.mark.filterwarnings("ignore:Invalid value")
def test_odd_tags_are_passed_on_and_a_missing_uid_costs_only_the_dicom(predicted, folder, out):
    odd = {"StudyDate": "2024.01.02", "PatientSex": "W", "WindowCenter": "100.25"}
    for file in write_study(folder, 1, **odd):
        file.write_bytes(file.read_bytes().replace(b"100.25", b"100,25"))
    write_study(folder, 2, SeriesInstanceUID="")
    assert list(predicted().status) == ["ok", "ok"]
    written = list(map(pydicom.dcmread, (out / "dicom").iterdir()))
    assert [(data.StudyDate, data.PatientSex) for data in written] == [("2024.01.02", "W")] * 2
    assert "the source has no SeriesInstanceUID" in (out / "report.html").read_text()


@pytest.mark.skipif(not shutil.which("dciodvfy"), reason="no dicom3tools")
def test_dicom_results_pass_dciodvfy(dicom_out):
    assert len(dicom_out) == 6
    for file in dicom_out:
        checked = subprocess.run(
            ["dciodvfy", file], capture_output=True, text=True, errors="replace"
        )
        assert not [line for line in checked.stderr.splitlines() if line.startswith("Error")]
        assert ("ComprehensiveSR" if "report" in file.name else "SCImage") in checked.stderr
