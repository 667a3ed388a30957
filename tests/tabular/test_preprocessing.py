import json

import numpy as np
import pytest

from stepgrad.tabular.column_kinds import read_features, read_target
from stepgrad.tabular.csv_reader import Table
from stepgrad.tabular.preprocessing import Categories, Numbers, Preprocessing, encode


def table_of(**columns):
    cells = {name: [str(cell) for cell in column] for name, column in columns.items()}
    return Table(cells, range(2, 2 + len(next(iter(cells.values())))))


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["b", "a", "b"], ["a", "b"]),
        ([10, 2, 2, 10], ["2", "10"]),
        (["1", "1", "1.0", "0", "0"], ["0", "1"]),
        (["Yes", "yes", "yes", "YES.", "no", "no", "No"], ["no", "yes"]),
        (["AA", "Aa", "aa", "aa"], ["AA", "Aa", "aa"]),
        ([0.5, 1.5, 0.5, 1.5], None),
        (range(100), None),
        ([3, 1, 4, 5], None),
    ],
)
def test_the_target_decides_the_task(cells, labels):
    target, *_ = read_target(table_of(y=cells), "y", None)
    assert getattr(target, "labels", None) == labels


def test_the_task_can_be_chosen():
    assert read_target(table_of(y=[0, 1, 0, 1]), "y", "regression")[0] == Numbers("y")
    assert read_target(table_of(y=[0.5, 2, 0.5]), "y", "classification")[0].labels == ["0.5", "2"]


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["NA", "", "?"], "missing in every row"),
        ([1, 2, "x"], "row 4, column 'y': 'x' is not a number"),
        (["$1.50", "$2.50", "$4.00"], "row 2, .*without a unit or currency sign"),
        ([1.5, 1.5], "the same in every row"),
        (["a", "b", "c"], "classes must repeat"),
    ],
)
def test_a_target_that_cannot_be_learned_is_refused(cells, message):
    with pytest.raises(ValueError, match=message):
        read_target(table_of(y=cells), "y", None)


def test_columns_that_cannot_help_are_left_out_and_named():
    table = table_of(
        Id=range(12),
        x=np.arange(12) ** 2,
        same=[1] * 12,
        blank=[""] * 12,
        name="abcdefghijkl",
        c="ab" * 6,
    )
    features, _ = read_features(table, list(table.columns))
    assert features == [Numbers("x"), Categories("c", ["a", "b"])]
    assert [note.split("'")[1] for note in table.notes] == ["Id", "same", "blank", "name"]


def test_numbers_can_be_taken_as_categories():
    features, _ = read_features(table_of(rooms=[1, 2, "3+"]), ["rooms"], ["rooms"])
    assert features == [Categories("rooms", ["1", "2", "3+"])]


def test_equal_numbers_are_not_scaled_by_their_rounding_error():
    assert Numbers("x").fitted_to(np.full(7, 0.1)).scale == 1


def test_too_many_inputs_are_refused_before_they_are_made():
    wide = Categories("c", [str(i) for i in range(100)])
    with pytest.raises(ValueError, match="2,100 inputs"):
        encode([wide] * 21, [np.zeros(1, int)] * 21)


SAVED = Preprocessing([Numbers("size", 10, 2), Categories("hue", ["blue", "red"])], Numbers("y"))


def test_saved_preprocessing_matches_columns_by_name():
    restored = Preprocessing.from_dict(json.loads(json.dumps(SAVED.to_dict())))
    table = table_of(Hue=["Red", "blue"], other="xy", size=[14, 9])
    assert restored.inputs(table).tolist() == [[2, 0, 1], [-0.5, 1, 0]]


def test_an_unknown_category_is_named():
    with pytest.raises(ValueError, match=r"row 3, column 'hue': 'green' .* 'blue', 'red'"):
        SAVED.inputs(table_of(hue=["red", "green"], size=[1, 2]))


@pytest.mark.parametrize(
    "target", [None, {"name": "y"}, {"name": "y", "mean": 0, "scale": 0}, {"name": 1}]
)
def test_a_damaged_description_is_refused(target):
    with pytest.raises(ValueError, match="damaged"):
        Preprocessing.from_dict({**SAVED.to_dict(), "target": target})


def test_short_words_are_merged_and_short_codes_are_kept_apart_aloud():
    table = table_of(garden=["ja", "Ja", "nein"] * 2, gene=["Aa", "aa", "Bb"] * 2)
    features, _ = read_features(table, list(table.columns))
    assert [column.width for column in features] == [2, 3]
    assert table.notes[-1] == "in column 'gene', kept apart by their case: 'Aa', 'aa'"
