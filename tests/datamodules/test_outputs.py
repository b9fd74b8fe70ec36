import errno
import zipfile

import pytest

from datamodules.errors import InputError
from datamodules.storage.atomic import claim
from datamodules.storage.outputs import check_output, output_files, output_folder


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def visible(folder):
    files = [path for path in folder.rglob("[!.]*") if path.is_file() and path.suffix != ".zip"]
    return {path.relative_to(folder).as_posix(): path.read_text() for path in files}


def archived(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name).decode() for name in archive.namelist()}


def write(form, out, command, files, overwrite=True):
    with form(out, command, overwrite) as scratch:
        put(scratch, files)


def test_a_folder_is_replaced_only_on_request_and_by_the_same_command(tmp_path):
    out = tmp_path / "out"
    write(output_folder, out, "export", {"a": "1", "b/c": "2"})
    with pytest.raises(InputError, match="overwrite=true"):
        check_output(out, "export", False)
    with pytest.raises(InputError, match="did not write"):
        check_output(out, "predict", True)
    put(out, {".DS_Store": ""})
    with claim(out):
        write(output_folder, out, "export", {"a": "3"})
    assert visible(out) == {"a": "3"}


@pytest.mark.parametrize("name", ["a", "b/notes.txt"])
def test_an_edited_or_added_file_stops_a_folders_replacement(tmp_path, name):
    out = tmp_path / "out"
    write(output_folder, out, "run", {"a": "1", "b/c": "2"})
    with pytest.raises(InputError, match=name), output_folder(out, "run", True):
        put(out, {name: "mine"})  # while the command works
    with pytest.raises(InputError, match=name):
        check_output(out, "run", True)
    assert visible(out) == {"a": "1", "b/c": "2", name: "mine"}
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


def test_a_report_of_a_folder_does_not_stop_its_replacement(tmp_path):
    write(output_folder, tmp_path / "both", "combine", {"fold0/metrics.json": "1"})
    write(output_files, tmp_path, "report", {"both/pooled.json": "1", "report.html": "1"})
    write(output_folder, tmp_path / "both", "combine", {"fold0/metrics.json": "2"})
    assert visible(tmp_path) == {"both/fold0/metrics.json": "2", "report.html": "1"}


def test_a_folder_without_hashes_is_archived_before_it_is_replaced(tmp_path):
    old = {".written": "", "files.csv": "old", "boxes.csv": "corrected"}
    put(out := tmp_path / "out", old | {"mine.txt": ""})
    with pytest.raises(InputError, match=r"mine\.txt"):
        check_output(out, "predict", True)
    (out / "mine.txt").unlink()
    with pytest.raises(InputError, match="did not write"):
        check_output(out, "export", True)
    write(output_folder, out, "predict", {"files.csv": "new"})
    assert visible(out) == {"files.csv": "new"}
    assert archived(tmp_path / "out-replaced.zip") == old


def test_files_among_others_replace_and_remove_only_their_own(tmp_path):
    write(output_files, tmp_path, "report", {"page": "1", "old/stale": "1", "t/edited": "1"})
    put(tmp_path, {"notes": "mine", "t/edited": "mine"})
    write(output_files, tmp_path, "report", {"page": "2"}, overwrite=False)
    assert visible(tmp_path) == {"page": "2", "notes": "mine", "t/edited": "mine"}
    assert not (tmp_path / "old").exists()
    with pytest.raises(InputError, match="notes"):
        write(output_files, tmp_path, "report", {"page": "3", "notes": "3"}, overwrite=False)
    assert visible(tmp_path)["page"] == "2"
    write(output_files, tmp_path, "report", {"page": "3", "notes": "3"})
    assert archived(tmp_path / "replaced.zip") == {"notes": "mine"}


def test_a_report_without_hashes_is_archived_and_its_stale_tables_go(tmp_path):
    old = dict.fromkeys(["report.html", "tables/studies.csv", "tables/studies.tex"], "old")
    put(tmp_path, old | {"tables/mine.csv": "mine"})
    write(output_files, tmp_path, "report", {"report.html": "new"}, overwrite=False)
    assert visible(tmp_path) == {"report.html": "new", "tables/mine.csv": "mine"}
    assert archived(tmp_path / "replaced.zip") == old


@pytest.mark.parametrize("form", [output_folder, output_files])
@pytest.mark.parametrize(
    ("stop", "raised"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "No space"), InputError)],
)
def test_an_interruption_or_a_full_disk_leaves_nothing(tmp_path, form, stop, raised):
    with pytest.raises(raised), form(tmp_path / "out", "report", False) as scratch:
        put(scratch, {"half": ""})
        raise stop
    assert not list(tmp_path.iterdir())
