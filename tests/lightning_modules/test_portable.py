"""Exported bundles on ONNX Runtime, against the same weights on torch."""

import json

import numpy as np
import onnx
import pytest
import torch

from datamodules.errors import InputError
from experiments.export import export
from lightning_modules.bundle import load_bundle, save_bundle
from lightning_modules.networks.fusion import AnyViewHead
from lightning_modules.portable.networks import select_boxes
from lightning_modules.rotated import batched_nms_rotated
from lightning_modules.stage2.spec import Selection
from tests.helpers import REPOSITORY, TINY_STAGE1, command, needs_detectron2, python, quick_run

HEAVY = {"torch", "torchvision", "pytorch_lightning", "timm", "detectron2", "numba", "onnx"}
RUNS = {
    "best": ("faster_rcnn", ["finder=builtin", "stage2.networks=2", "stage2.inner_folds=0"]),
    "paper": ("one_stage", [*TINY_STAGE1, "stage2.crop.size=64"]),
}


@pytest.fixture(scope="module", params=[pytest.param("best", marks=needs_detectron2), "paper"])
def run(request, phantoms, tmp_path_factory):
    """A fold, and its export in `bundle`. `paper` reads whole images, of any size."""
    out, (localizer, more) = tmp_path_factory.mktemp("run"), RUNS[request.param]
    quick_run(phantoms, out, f"recipe={request.param}", *more, localizer=localizer)
    command(export, f"model={out}/fold3", f"out={out}/bundle")
    return out


def test_onnx_answers_as_torch_does(run, phantoms):
    on_torch, on_onnx = load_bundle(run / "fold3/model"), load_bundle(run / "bundle")
    files, assessed = sorted(phantoms.glob("images/*")), 0
    for study in [*(files[at : at + 2] for at in range(0, 10, 2)), files[10:11]]:
        expected, found = on_torch.predict(*study), on_onnx.predict(*study)
        assert (found.status, found.reason) == (expected.status, expected.reason)
        assert found.p_fracture == pytest.approx(expected.p_fracture, abs=1e-3)
        for ours, theirs in zip(found.images, expected.images, strict=True):
            np.testing.assert_allclose(ours.bones, theirs.bones, atol=0.5)
        assessed += found.p_fracture is not None
    assert assessed


def test_graphs_hold_no_weight_path_or_stack_trace(run):
    graphs = list(run.glob("bundle/stage*.onnx"))
    assert {"stage1.onnx", "stage2.onnx"} <= {graph.name for graph in graphs}
    for graph in graphs:
        content = graph.read_bytes()
        assert not any(
            weight.raw_data for weight in onnx.load_from_string(content).graph.initializer
        )
        private = [str(REPOSITORY), str(run), "site-packages", ".py:", ".py("]
        assert not [text for text in private if text.encode() in content]


def test_an_exported_bundle_gives_its_weights_back_for_init(run, tmp_path):
    save_bundle(load_bundle(run / "bundle"), tmp_path)
    for name in ("stage1.safetensors", "stage2.safetensors"):
        assert (tmp_path / name).read_bytes() == (run / "fold3/model" / name).read_bytes()


def test_predict_imports_no_torch(run, phantoms, tmp_path):
    ap, la = sorted(phantoms.glob("images/*"))[:2]
    settings = f"model={run}/bundle", f"ap={ap}", f"la={la}", "out=out"
    done = python("-X", "importtime", "-m", "experiments.predict", *settings, cwd=tmp_path)
    assert done.returncode == 0, done.stderr[-2000:]
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "onnxruntime" in imported
    assert not imported & HEAVY


def test_a_gpu_takes_torch_and_without_torch_the_message_says_so(run, monkeypatch):
    monkeypatch.setattr("lightning_modules.assembly.find_spec", lambda _: None)
    for folder, device in [("fold3/model", "cpu"), ("bundle", "cuda")]:
        with pytest.raises(InputError, match=r"needs torch.*experiments.export"):
            load_bundle(run / folder, device)


def test_a_network_that_does_not_export_stays_on_torch(run, tmp_path, monkeypatch, caplog):
    model = load_bundle(run / "fold3/model")
    # Tracing takes the number of crops for a constant, and only the comparison with torch shows it.
    peaks = AnyViewHead.peaks
    monkeypatch.setattr(
        "lightning_modules.networks.fusion.StudyHead.peaks",
        lambda head, crops: peaks(head, crops) + len(crops.pooled),
    )
    save_bundle(model, tmp_path, portable=True)
    assert "answers otherwise than torch" in caplog.text
    assert "stage2.onnx" not in json.loads((tmp_path / "model.json").read_text())["sha256"]
    assert load_bundle(tmp_path).members


@pytest.mark.parametrize("threshold", [0.1, 0.5, None])
def test_boxes_are_selected_as_the_rotated_op_does(threshold):
    rng = np.random.default_rng(0)
    for _ in range(100):
        centres = rng.normal(64, rng.choice([1e-4, 0.1, 3, 15]), (200, 2))
        sides = np.exp(rng.normal([3.2, 2], rng.choice([0, 0.01, 0.4]), (200, 2)))
        angles = rng.choice([0, 45, 90], 200) + rng.normal(0, rng.choice([0, 0.01, 10]), 200)
        boxes = np.column_stack([centres, sides, angles]).astype(np.float32)
        scores = -torch.arange(200.0)[None]
        kept = batched_nms_rotated(torch.tensor(boxes)[None], scores, threshold or 1, 5)[0]
        assert select_boxes(boxes, Selection(200, threshold, 5)) == kept[kept >= 0].tolist()


def test_telemetry_is_off_before_onnx_runtime_is_imported(tmp_path, monkeypatch):
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY", raising=False)
    (tmp_path / "onnxruntime.py").write_text("import os; print(os.getenv('ORT_DISABLE_TELEMETRY'))")
    assert python("-c", "import lightning_modules.bundle", cwd=tmp_path).stdout == "1\n"
