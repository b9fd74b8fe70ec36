import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import cohen_kappa_score

from datamodules.errors import InputError
from lightning_modules.evaluation.readers import Reader, kappa
from lightning_modules.evaluation.subgroups import subgroups


def cohort(**columns):
    names = [f"s{number:02}" for number in range(18)]
    table = pd.DataFrame({"study": names, "patient": names, **columns}).astype(str)
    return pd.concat([table, table])


def test_default_subgroups_are_few_values_or_thirds_of_a_measurement():
    images = cohort(
        age=range(18), cast=["1", ""] * 9, sex=["f", "F", "F", "m", "m", "m"] * 3, one=1
    )
    groups = subgroups(images)
    assert list(groups) == ["age", "cast", "sex"]
    assert groups.age.value_counts().to_dict() == {
        "under 6": 6,
        "6 to under 12": 6,
        "12 or more": 6,
    }
    assert (set(groups.cast), set(groups.sex)) == ({"1", "(blank)"}, {"F", "m"})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("mrn", range(1000, 1018)),
        ("k", range(18)),
        ("k", [f"H{100200 + n // 6}" for n in range(18)]),
        ("k", ["3.4.21", "5.4.21"] * 9),
        ("k", ["2021-04-03", "2021-04-05"] * 9),
        ("exam_date", ["May", "June"] * 9),
        ("surname", ["Ada", "Bo"] * 9),
        ("reader_1", [0, 1] * 9),
        ("ada", [0, 1] * 9),
    ],
)
def test_no_identifier_date_or_reader_is_a_default_subgroup(name, values):
    assert subgroups(cohort(**{name: values}), never=["ada"]).columns.empty


def test_settings_pick_columns_and_cuts_and_one_patients_value_is_not_shown():
    images = cohort(age=range(18), cast=[0, 1] * 9, site=["Ada's home"] + ["A"] * 17)
    groups = subgroups(images, ["Site"], {"age": [10]})
    assert groups.age.value_counts().to_dict() == {"under 10": 10, "10 or more": 8}
    assert (list(groups), set(groups.site)) == (["site", "age"], {"A", "(other)"})
    with pytest.raises(
        InputError, match=r"no column sex\. Its further columns are age, cast, site"
    ):
        subgroups(images, ["sex"])
    with pytest.raises(InputError, match="which is no number"):
        subgroups(images, [], {"site": [1]})


def test_calls_are_words_numbers_grades_or_blank():
    images = cohort(a=["Yes", "no", "", "1,0", "N/A", "FALSE"] * 3, b=[1, 2, 3, 4, 5, 5] * 3, c="?")
    binary, graded = Reader.of(images, "A"), Reader.of(images, "b")
    assert (binary.graded, list(binary.grades)) == (False, [1, 0, 1, 0] * 3)
    assert (graded.graded, graded.cut, Reader.of(images, "b", 4).cut) == (True, 3, 4)
    with pytest.raises(InputError, match="the column c holds “\\?”"):
        Reader.of(images, "c")


@pytest.mark.parametrize("levels", [2, 5])
def test_kappa_agrees_with_scikit_learn(levels):
    rng = np.random.default_rng(0)
    first, other, weights = rng.integers(0, levels, (3, 90))
    second = np.where(rng.random(90) < 0.6, first, other)
    expected = cohen_kappa_score(first, second, weights="quadratic", sample_weight=weights + 1)
    assert kappa(first, second, weights + 1.0) == pytest.approx(expected)
