import pytest
import torch

from datamodules.errors import InputError
from lightning_modules.networks.backbone import create_stages
from lightning_modules.training.pretrained import fetch_weights


@pytest.mark.parametrize(
    "name",
    ["test_vit", "swin_tiny_patch4_window7_224", "maxvit_pico_rw_256", "none", "resnet18.no_tag"],
)
def test_a_backbone_that_cannot_serve_gets_a_plain_message(name):
    with pytest.raises(InputError, match=f"stage2 cannot use the backbone {name}"):
        fetch_weights(name, "random", "stage2")


def test_a_weights_file_loads_whole_and_runs_no_code(tmp_path):
    weights = create_stages("resnet18").state_dict()
    torch.save({**weights, "fc.bias": torch.zeros(7)}, tmp_path / "good.pth")
    torch.testing.assert_close(
        fetch_weights("resnet18", str(tmp_path / "good.pth"), "stage2"), weights
    )

    class MakesAFile:
        def __reduce__(self):
            return open, (str(tmp_path / "made"), "w")

    torch.save({"conv1.weight": weights["conv1.weight"]}, tmp_path / "partial.pth")
    torch.save({**weights, "extra": MakesAFile()}, tmp_path / "code.pth")
    torch.save(create_stages("resnet34").state_dict(), tmp_path / "deeper.pth")
    for name in ("partial.pth", "deeper.pth", "code.pth", "absent.pth"):
        with pytest.raises(InputError, match=name):
            fetch_weights("resnet18", str(tmp_path / name), "stage2")
    assert not (tmp_path / "made").exists()
