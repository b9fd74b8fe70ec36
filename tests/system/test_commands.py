import shutil
import zipfile

import pytest

from tests.helpers import QUICK_STAGE2, REPOSITORY, configure, python

PACKAGES = ["experiments", "callbacks", "lightning_modules", "d2_configs", "datamodules"]


@pytest.mark.parametrize(
    "name", ["2024", "my data (é) [1]", "a,b=c & d's #1 ~", "${HOME}", "a\\b", "true"]
)
def test_any_path_works_as_an_argument(name):
    settings, _ = configure(f"data={name}")
    assert (str(settings.data), settings.out.name) == (name, name)


@pytest.mark.parametrize(
    ("argument", "message"),
    [("data=nowhere", "images.csv"), ("data=", "data= is empty"), ("flod=3", "flod")],
)
def test_bad_input_ends_with_a_message_and_writes_nothing(tmp_path, argument, message):
    done = python("-m", "experiments.run", "localizer=annotated", argument, cwd=tmp_path)
    assert done.returncode != 0
    assert message in done.stderr
    assert "Traceback" not in done.stderr
    assert not (tmp_path / "runs").exists()


def test_the_wheel_holds_every_file_and_runs_with_no_data(tmp_path):
    source, installed = tmp_path / "source", tmp_path / "installed"
    for package in PACKAGES:
        shutil.copytree(
            REPOSITORY / package, source / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    files = {str(path.relative_to(source)) for path in source.glob("**/*.*")}
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(REPOSITORY / name, source)
    assert python("-m", "build", "--wheel", "--no-isolation", cwd=source).returncode == 0
    with zipfile.ZipFile(next(source.glob("dist/*.whl"))) as wheel:
        assert files <= set(wheel.namelist())
        wheel.extractall(installed)

    small = [
        "localizer=annotated",
        "phantom.studies=20",
        "phantom.height=200",
        "wandb.mode=disabled",
        *QUICK_STAGE2,
    ]
    done = python("-m", "experiments.run", "fold=3", *small, cwd=tmp_path, path=installed)
    assert done.returncode == 0, done.stderr
    assert "SYNTHETIC" in done.stdout
    assert done.stdout.endswith("Report: runs/phantom/fold3/report.html\n")


@pytest.mark.parametrize(
    ("module", "absent"),
    [
        (
            "experiments.bench, experiments.benchmarks.rotated, tests.test_gpu",
            ["detectron2", "hydra", "datamodules", "cv2", "pytest"],
        ),
        ("experiments.reporting.study_report", ["pytorch_lightning", "timm"]),
        ("experiments.prepare", ["torch", "numba", "sklearn"]),
        ("experiments.training.fold, lightning_modules.stage1.one_stage", ["detectron2"]),
    ],
)
def test_imports_stay_light(tmp_path, module, absent):
    done = python("-c", f"import sys, {module}; print(*sys.modules)", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert not set(absent) & set(done.stdout.split())


def test_imports_run_one_way():
    for position, package in enumerate(PACKAGES):
        for path in (REPOSITORY / package).glob("**/*.py"):
            text = path.read_text()
            for above in PACKAGES[:position]:
                assert f"from {above}" not in text, path
                assert f"import {above}" not in text, path


def test_albumentations_does_not_ask_the_network_for_updates(tmp_path, monkeypatch):
    monkeypatch.delenv("NO_ALBUMENTATIONS_UPDATE")
    code = "import os, datamodules; print(os.environ['NO_ALBUMENTATIONS_UPDATE'])"
    assert python("-c", code, cwd=tmp_path).stdout == "1\n"
