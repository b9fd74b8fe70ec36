"""What became of an export's images, as counts that identify nobody."""

from pathlib import Path
from typing import Any

import pandas as pd

from datamodules.cohort.tables import IMAGES
from datamodules.storage.sheets import read_sheet

_LEFT_OUT = "left_out.csv"


def cohort_flow(cohort_folder: Path, images: pd.DataFrame, unlabelled: int) -> dict[str, Any]:
    """`images` are those of the labelled studies; `unlabelled` counts the other studies.

    `left_out` is None for a cohort that `prepare` did not write, whose export is unknown.
    """
    flow: dict[str, Any] = {"left_out": None, "images": len(images), "unlabelled": int(unlabelled)}
    if unlabelled:
        flow["images"] = len(read_sheet(cohort_folder / IMAGES, ["path"]))
    if (cohort_folder / _LEFT_OUT).is_file():
        sheet = read_sheet(cohort_folder / _LEFT_OUT, ["reason"])
        # What follows a colon is a detail, which may name a file or a patient.
        reasons = [reason.partition(": ")[0] for reason in sheet.reason]
        counts = sheet.assign(kind=sheet.get("kind", "item"), reason=reasons).value_counts(
            ["kind", "reason"]
        )
        flow["left_out"] = counts.sort_index().reset_index().to_dict("records")
    return flow
