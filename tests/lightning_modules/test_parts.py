"""A user's own head, loss and backbone, by the worked example."""

import shutil
import sys
from dataclasses import replace

import numpy as np
import pytest

from datamodules.cohort.cohort import load_cohort
from datamodules.errors import InputError
from experiments.results.models import find_model
from lightning_modules import parts
from lightning_modules.bundle import load_bundle, save_bundle
from tests.helpers import REPOSITORY, quick_run

HEAD, BACKBONE = "stage2.architecture.head", "stage2.architecture.backbone"
OWN = [
    f"{HEAD}=own_parts.StrongestCropHead",
    "stage2.loss.name=own_parts.SmoothedLoss",
    f"{BACKBONE}=own_parts.PlainBackbone",
]


def forget():
    """As in a new process."""
    sys.modules.pop("own_parts", None)
    for name, part in list(parts._REGISTERED.items()):
        if part.__module__ == "own_parts":
            del parts._REGISTERED[name]


@pytest.fixture
def example(tmp_path, monkeypatch):
    file = tmp_path / "own_parts.py"
    shutil.copy(REPOSITORY / "docs/examples/own_parts.py", file)
    monkeypatch.syspath_prepend(tmp_path)
    yield file
    forget()


def append(file, text):
    file.write_text(f"{file.read_text()}\n{text}\n")


def test_own_parts_train_load_only_when_named_and_count_in_the_runs_identity(
    example, phantoms, tmp_path
):
    append(example, "CALLS, _study = [], SmoothedLoss.study")
    append(example, "SmoothedLoss.study = lambda *given: CALLS.append(1) or _study(*given)")
    result = quick_run(phantoms, tmp_path / "out", *OWN)
    assert len(sys.modules["own_parts"].CALLS) >= 3

    forget()
    with pytest.raises(InputError, match=r"own_parts\.\w+ is not installed.*parts=MODULE"):
        load_bundle(tmp_path / "out/fold3/model")
    assert "own_parts" not in sys.modules  # though it could be imported

    model, cohort = find_model(tmp_path / "out", parts="own_parts"), load_cohort(phantoms, 3)

    def probabilities(model):
        answers = model.assess_cohort(cohort.part("test"), cohort.store)
        return [named.answer.p_fracture for named in answers]

    network = model.members[0].method.reader.committee.networks[0]
    assert {type(part).__module__ for part in (network.head, network.encoder.backbone)} == {
        "own_parts"
    }
    assert probabilities(model) == list(result.test.studies.p_fracture)
    # An untrained network's answers lie so close that their calibration magnifies rounding.
    model = replace(model, members=[replace(model.members[0], calibration=None)])
    save_bundle(model, tmp_path / "exported", portable=True)
    forget()  # a graph needs no class
    exported = load_bundle(tmp_path / "exported")
    np.testing.assert_allclose(probabilities(exported), probabilities(model), atol=1e-5)

    append(example, "# edited")
    with pytest.raises(InputError, match=r"the contents of stage2\.loss\.name"):
        quick_run(phantoms, tmp_path / "out", *OWN)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        (f"{HEAD}=anyview", "anyview is no known name"),
        (f"{HEAD}=own_parts.Absent", "as module.Class"),
        (f"{HEAD}=absent_parts.Head", "absent_parts cannot be imported"),
        (f"{HEAD}=own_parts.SmoothedLoss", "no subclass of .*StudyHead"),
        (f"{BACKBONE}=own_parts.TooFine", r"own_parts.TooFine: .* strides \(8, 16, 32\)"),
    ],
)
def test_a_part_that_cannot_serve_is_named_before_training(
    example, phantoms, tmp_path, setting, message
):
    append(
        example,
        "class TooFine(PlainBackbone, name='too_fine'):\n"
        "    def forward(self, grey): return super().forward(grey.repeat(1, 1, 2, 2))",
    )
    with pytest.raises(InputError, match=message):
        quick_run(phantoms, tmp_path / "out", setting)
    assert not list(tmp_path.glob("out/**/curves"))
