import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from datamodules.errors import InputError
from datamodules.phantom import write_phantom_cohort
from experiments.benchmarks.alterations import ALTERATIONS
from experiments.benchmarks.robustness import UNALTERED, compare, report


def test_each_alteration_is_compared_on_the_studies_that_have_it():
    answers = pd.DataFrame(
        [
            ("a", UNALTERED, 0.9, 1, 1),
            ("b", UNALTERED, 0.2, 0, 0),
            ("c", UNALTERED, 0.1, 0, 1),
            ("b", "OBL alone", 0.3, 0, 0),
            ("a", "OBL alone", 0.4, 0, 1),
        ],
        columns=["study", "images", "p_fracture", "decision", "fractured"],
    ).assign(status="ok")
    table = compare(answers)
    assert table.AUC[UNALTERED] == roc_auc_score([1, 0, 1], [0.9, 0.2, 0.1])
    columns = ["AUC", "sensitivity", "specificity", "same decision", "largest move of p"]
    assert table.loc["OBL alone", columns].tolist() == pytest.approx([1, 0, 1, 0.5, 0.5])


def test_every_answer_is_kept_and_no_file_is_replaced(tmp_path, capsys):
    cohort, out = write_phantom_cohort(tmp_path / "cohort", 2, 400), tmp_path / "answers.csv"
    report("builtin", cohort, out)
    assert "2 SYNTHETIC studies" in capsys.readouterr().out
    counts = pd.read_csv(out).images.value_counts().to_dict()
    assert counts == dict.fromkeys([UNALTERED, *ALTERATIONS, "AP alone", "LA alone"], 2)
    with pytest.raises(InputError, match="exists"):
        report("builtin", cohort, out)
