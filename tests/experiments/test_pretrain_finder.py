import cv2
import numpy as np
import pytest
import torch
from omegaconf import OmegaConf

from datamodules.errors import InputError
from datamodules.geometry.wrist import Wrist
from datamodules.loaders import wrists
from datamodules.loaders.wrists import LabelledImage, Split, finder_split, read_fracatlas
from experiments.pretraining import finder_export, finder_metrics, finder_training
from experiments.pretraining.finder import pretrain_finder, score_finder
from experiments.pretraining.finder_export import to_graph
from experiments.pretraining.finder_network import FinderNetwork, targets
from experiments.pretraining.finder_windows import Windows
from lightning_modules.finder import Finder, cells, readout
from lightning_modules.inference.onnx_session import open_session


@pytest.fixture(autouse=True)
def short_calibration(monkeypatch):
    monkeypatch.setattr(finder_export, "_CALIBRATION_WINDOWS", 8)


@pytest.fixture
def download(tmp_path, monkeypatch):
    """In training and held out: a phantom wrist, a "leg", an unlabelled hand, a damaged file."""
    folder = tmp_path / "FracAtlas"
    (folder / "images/Fractured").mkdir(parents=True)
    table, labels = ["image_id,hand"], ["image,x,y,direction,size,view"]
    phantom = finder_training.draw_phantoms(1, np.random.default_rng(3))[0]
    (w,) = phantom.wrists
    for block in (0, 200):
        wrist, leg, hand, damaged = (f"IMG{block + n:07}.jpg" for n in range(4))
        for name, pixels in {wrist: phantom.pixels, hand: phantom.pixels}.items():
            cv2.imwrite(str(folder / "images/Fractured" / name), pixels)
        cv2.imwrite(str(folder / "images/Fractured" / leg), np.tri(90, dtype=np.uint8) * 200)
        (folder / "images/Fractured" / damaged).write_bytes(b"\xff\xd8")
        table += [f"{wrist},1", f"{leg},0", f"{hand},1", f"{damaged},0"]
        labels.append(f"{wrist},{w.x},{w.y},{w.direction},{w.size},{w.view}")
    (folder / "dataset.csv").write_text("\n".join(table))
    (tmp_path / "labels.csv").write_text("\n".join(labels))
    monkeypatch.setattr(wrists, "LABELS", tmp_path / "labels.csv")
    return folder


def test_a_fifth_is_held_out_in_blocks():
    splits = np.array([finder_split(number) for number in range(4000)]).reshape(40, 100)
    assert (splits == splits[:, :1]).all()
    assert [(splits == split).mean() for split in Split] == [0.7, 0.1, 0.2]


def test_only_labelled_and_readable_images_of_the_split_are_read(download):
    read = [(image.name, len(image.wrists)) for image in read_fracatlas(download, Split.TRAINING)]
    assert read == [("IMG0000000.jpg", 1), ("IMG0000001.jpg", 0)]
    with pytest.raises(InputError, match="FracAtlas download"):
        read_fracatlas(download / "images", Split.TRAINING)


def test_labels_follow_the_pixels_through_augmentation():
    """A disc marks the centre, and a second one the side of the fingers."""
    pixels = np.zeros((300, 300), np.uint8)
    for centre in ((150, 150), (170, 150)):
        cv2.circle(pixels, centre, 9, 255, -1)
    marked = LabelledImage("marked", pixels, [Wrist(150.5, 150.5, direction=0, size=80)])
    windows = Windows([marked, LabelledImage("blank", pixels * 0, [])], [marked])
    rng, right = np.random.default_rng(0), []
    for grey, found in (windows.draw(160, rng) for _ in range(60)):
        for wrist in found:
            angle = np.radians(wrist.direction)
            step = wrist.size / 4 * np.array([np.cos(angle), -np.sin(angle)])
            points = np.array([wrist.centre + step, wrist.centre - step]).astype(int)
            if ((points >= 0) & (points < 160)).all():
                ahead, behind = grey[points[:, 1], points[:, 0]]
                right.append((ahead > behind) != wrist.inverted)
    assert len(right) > 25 and all(right)


def test_the_readout_recovers_the_targets():
    wanted, _, _ = targets([Wrist(41, 70, direction=200, size=45, inverted=True)], 112)
    wanted[..., cells.HEAT] = 40 * wanted[..., cells.HEAT] - 20
    for grid, pose in ((wanted, (41, 70, 200)), (readout.mirrored_back(wanted), (71, 70, 340))):
        found = readout.peaks(grid, 0.5)[0]
        assert (found.x, found.y, found.direction) == pytest.approx(pose, abs=0.01)
        assert found.size == pytest.approx(45, abs=0.01) and found.inverted


def test_the_graph_computes_what_the_network_does_and_its_copy_roughly(download):
    torch.manual_seed(0)
    network, grey = FinderNetwork(pretrained=False).eval(), torch.randn(1, 1, 48, 80)
    images = read_fracatlas(download, Split.TRAINING)
    session = open_session(to_graph(network, Windows(images, images[:1])))
    exact, rough = (
        session.run(None, {"grey": grey.numpy(), "rough": np.array(rough)})[0]
        for rough in (False, True)
    )
    np.testing.assert_allclose(exact, network(grey).detach(), atol=2e-3)
    assert 0 < abs(rough - exact).mean() < 0.1 * exact[..., 1:].std()


def test_training_mines_and_goes_on_from_its_checkpoint(download, tmp_path, monkeypatch):
    monkeypatch.setattr(finder_training, "FinderNetwork", lambda **_: FinderNetwork(False))
    monkeypatch.setattr(finder_training, "_BATCHES", ((48, 2),))
    monkeypatch.setattr(finder_training, "_MINE_EVERY", 2)
    monkeypatch.setattr(Finder, "find", lambda *_, **__: [Wrist(40.0, 40.0, 0.0, 50.0)])
    for steps, mined in ((3, 1), (5, 2)):
        settings = OmegaConf.create(
            {"steps": steps, "seed": 0, "phantoms": 2, "scored": "held_out"}
        )
        summary = pretrain_finder(download, tmp_path / "out", settings)
        state = torch.load(tmp_path / "out/finder-checkpoint.pt")
        assert state["optimizer"]["state"][0]["step"] == steps
        assert [name for name, *_ in state["mined"]] == ["IMG0000001.jpg"] * mined
    assert "shoulders with a false wrist: 1 of 1." in summary
    Finder((tmp_path / "out/finder.onnx").read_bytes())


def test_the_shipped_finder_is_scored_under_every_alteration(download):
    summary = score_finder(download, OmegaConf.create({"scored": "held_out"}))
    for name in finder_metrics.ALTERATIONS:
        assert f"| {name} | 1 of 1 | 1 | 1 |" in summary
    assert "shoulders with a false wrist: 0 of 1." in summary
