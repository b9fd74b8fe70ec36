import json

import pandas as pd

from experiments.results.flow import cohort_flow


def test_exclusions_are_counted_by_reason_and_name_nobody(tmp_path):
    (tmp_path / "images.csv").write_text("study,path\na,1.png\na,2.png\nb,3.png\n")
    images = pd.DataFrame({"path": ["1.png", "2.png"]})
    assert cohort_flow(tmp_path, images, 1) == {"left_out": None, "images": 3, "unlabelled": 1}
    (tmp_path / "left_out.csv").write_text("item,kind,reason\n")
    assert cohort_flow(tmp_path, images, 0)["left_out"] == []
    (tmp_path / "left_out.csv").write_text(
        "item,kind,reason\nAda.png,image,a copy: of Bo.png\nCy.png,image,a copy\n7,row,no image\n"
    )
    assert json.loads(json.dumps(cohort_flow(tmp_path, images, 1)))["left_out"] == [
        {"kind": "image", "reason": "a copy", "count": 2},
        {"kind": "row", "reason": "no image", "count": 1},
    ]
