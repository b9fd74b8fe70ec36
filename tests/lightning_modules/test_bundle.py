import json
import shutil
import socket

import pytest

from datamodules.errors import InputError
from experiments.results.models import find_model
from lightning_modules.bundle import load_bundle
from tests.helpers import pair


@pytest.fixture
def bundle(trained, tmp_path):
    return shutil.copytree(trained / "fold3/model", tmp_path / "any (folder)")


def edit_json(path, change):
    content = json.loads(path.read_text())
    change(content)
    path.write_text(json.dumps(content))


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
            "hf-hub:a/b is not installed",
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
