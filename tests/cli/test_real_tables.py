"""Made-up tables with the faults of those that courses use."""

import copy
import json
from pathlib import Path

import numpy as np
import pytest

from stepgrad import nn
from stepgrad.cli import main
from stepgrad.nn.datasets import split_rows

QUICK = ["--hidden", "--epochs", "5", "--lr", "0.1", "--l2", "0"]
OLD_MODEL = Path(__file__).parents[1] / "nn" / "data" / "table_model_v1.json"
ROWS = 60
SIZES = np.random.default_rng(0).uniform(30, 60, ROWS).round(1).tolist()
KINDS = ["a"] * 30 + ["b"] * 30


def csv_of(separator=",", **columns):
    rows = [columns, *zip(*columns.values(), strict=True)]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def holed(cells, gap, *rows):
    return [gap if row in rows else cell for row, cell in enumerate(cells)]


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def run(text, argv, status):
        Path("t.csv").write_text(text, encoding="utf-8")
        actual, (out, err) = main(argv), capsys.readouterr()
        assert actual == status, err
        assert not status or err.count("\n") == 1
        return out, err

    return run


@pytest.fixture
def train(run):
    def train(text, target="kind", *more, status=0):
        argv = ["train", "t.csv", "--target", target, "-o", "m.json", "--json", *QUICK, *more]
        out, err = run(text, argv, status)
        return err if status else {**json.loads(out), "notes": err}

    return train


@pytest.fixture
def predict(run):
    def predict(text, *more, model="m.json", status=0):
        return run(text, ["predict", str(model), "t.csv", "--probabilities", *more], status)

    return predict


@pytest.mark.parametrize("gap", ["", "NA", "?", "nan", "."])
def test_birds_with_gaps_are_filled_from_the_training_rows(train, predict, gap):
    sex = holed(["male", "female", "female"] * 20, gap, 3, 9, 12)
    report = train(csv_of(kind=holed(KINDS, gap, 59), bill=holed(SIZES, gap, 3, 40), sex=sex))
    assert (report["rows"], report["layers"]) == (59, [3, 2])
    for note in ("left out 1 row", "'bill', filled 2 missing", "'sex', filled 3 missing"):
        assert note in report["notes"]
    rows, _ = split_rows(np.arange(59) // 30, 0.2, stratify=True, seed=0)
    mean = np.mean([SIZES[row] for row in rows if row not in (3, 40)])
    out, err = predict(f"id,bill,sex\n1,{gap},{gap}\n2,{mean},female\n")
    _, filled, typed = out.splitlines()
    assert filled == typed
    assert err.count("filled 1 missing cell") == 2


def test_a_passenger_list_trains_as_it_is(train):
    text = csv_of(
        PassengerId=range(1, 61),
        Survived=[0, 1] * 30,
        Name=[f'"Roe{i}, Mr. ""Al"""' for i in range(ROWS)],
        Age=holed(SIZES, "", *range(0, 60, 5)),
        Ticket=[f"{'' if i % 4 else 'A/5 '}{21171 + 977 * i}" for i in range(ROWS)],
        Cabin=["" if i % 4 else f"C{i}" for i in range(ROWS)],
        Deck=["", "", "B", "C"] * 15,
    )
    report = train(text, "Survived")
    assert (report["features"], report["layers"]) == (["Age", "Deck"], [4, 2])


def test_cars_with_no_mileage_are_left_out(train):
    power = holed([90, 110, 150, 75] * 15, "?", 7)
    report = train(csv_of(mpg=holed(SIZES, "NA", 1, 2), power=power), "mpg")
    assert (report["task"], report["rows"], report["features"]) == ("regression", 58, ["power"])


def test_na_can_be_a_place(train):
    assert train(csv_of(x=SIZES, kind=["NA", "EU"] * 30))["classes"] == ["EU", "NA"]
    text = csv_of(x=SIZES, kind=["NA", "APAC"] * 30)
    assert train(text, "kind", "--categorical", "kind")["classes"] == ["NA", "APAC"]


@pytest.mark.parametrize(
    ("columns", "target"),
    [
        ({"x": SIZES, "y": KINDS}, "a"),
        ({"x": SIZES, "y": KINDS}, "species"),
        ({"x": SIZES, "y": [1, 0] * 30}, "1"),
        ({"x": SIZES, "y": SIZES[::-1]}, str(SIZES[-1])),
        ({"x": ["red", "green", "blue"] * 20, "y": KINDS}, "a"),
    ],
)
@pytest.mark.parametrize("separator", ",;")
def test_a_file_with_no_header_keeps_its_first_row(train, columns, target, separator):
    text = csv_of(separator, **columns).partition("\n")[2]
    text = text.replace(".", ",") if separator == ";" else text
    assert "--no-header --target 2" in train(text, target.replace(".", ".,"[";" in text]), status=2)
    assert train(text, "2", "--no-header")["rows"] == ROWS


@pytest.mark.parametrize("header", ["0,1,2", "2019,2020,kind", "400,415,kind"])
def test_numbers_can_be_names(train, header):
    text = csv_of(x=SIZES, y=SIZES[::-1], kind=KINDS).replace("x,y,kind", header)
    assert train(text, header.split(",")[2])["rows"] == ROWS


def test_names_that_look_like_a_sample_can_be_confirmed(train, predict):
    text = csv_of(x=SIZES, y=SIZES[::-1]).replace("x,y", "0.5,2.5")
    assert train(text, "2.5", "--header")["rows"] == ROWS
    train(csv_of(x=SIZES, kind=KINDS).replace("x,", "0.5,"), "kind", "--header")
    assert len(predict("0.5\n40\n")[0].splitlines()) == 2
    assert "add a row that names '0.5'" in predict("41\n40\n", status=2)[1]


def test_unnamed_columns_are_matched_by_position(train, predict):
    train(csv_of(kind=KINDS, x=SIZES, y=SIZES[::-1]).partition("\n")[2], "1", "--no-header")
    assert predict("a,31.5,58.5\n")[0] == predict("31.5,58.5\n")[0] != predict("58.5,31.5\n")[0]
    assert "needs the 3" in predict("1,2,3,4\n", status=2)[1]


def test_predict_remembers_the_decimal_mark_and_answers_with_it(train, predict):
    train(csv_of(";", pay=[f"1.{10 * i + 100},5" for i in range(ROWS)], kind=KINDS))
    assert predict("pay\n1.500\n")[0] == predict("pay\n1500\n")[0]
    assert predict("pay\tn\n1.500\tx\n")[0] == predict("pay\n1500\n")[0]
    row = predict("n;pay\nx;1.500,5\n", "--keep", "pay")[0].splitlines()[1].split(";")
    assert row[0] == "1.500,5"
    assert [cell[:2] for cell in row[2:]] == ["0,", "0,"]


def test_predict_asks_where_a_mark_may_be_for_thousands(train, predict):
    train(csv_of(pay=[1000 + 100 * (i // 3) for i in range(ROWS)], kind=KINDS))
    assert "--decimal" in predict("pay\n1.500\n", status=2)[1]


@pytest.mark.parametrize("separator", "\t,;|")
def test_points_that_may_be_for_thousands_get_a_question(train, separator):
    text = csv_of(separator, pay=["950", "1.500", "2.200"] * 20, kind=KINDS)
    assert "--decimal" in train(text, status=2)
    train(text, "kind", "--decimal", ",")
    assert nn.load_preprocessing("m.json")["features"][0]["mean"] == pytest.approx(1550, abs=100)


@pytest.mark.parametrize(
    "counter",
    [
        range(1, 61),
        range(60, 0, -1),
        range(1000, 1600, 10),
        np.cumsum([1, 3, 2] * 20),
        np.random.default_rng(0).permutation(ROWS),
    ],
)
def test_a_counter_is_known_by_its_numbers(train, counter):
    text = csv_of(Lfd=counter, index=[i * i * 7 for i in range(ROWS)], kind=KINDS)
    assert train(text)["features"] == ["index"]
    assert train(text, "kind", "--numeric", "Lfd")["features"] == ["Lfd", "index"]


def test_a_curve_over_whole_numbers_keeps_its_one_feature(train):
    assert train(csv_of(x=range(ROWS), y=SIZES), "y")["features"] == ["x"]


@pytest.mark.parametrize(
    "end", [",,1830,3660", "All,a,1830,3660", ",,30.5,61", "Sum,,1,2\nSource: us,,,"]
)
def test_totals_are_not_a_sample(train, end):
    text = csv_of(name=["x", "y"] * 30, kind=KINDS, n=range(1, 61), m=range(2, 122, 2))
    assert "row 62 holds totals" in train(f"{text}{end}\n", "m", status=2)


@pytest.mark.parametrize(
    "cells",
    [
        ["<0.05"] * 40 + SIZES[:20],
        [f"R$ {10 + i % 20}" for i in range(ROWS)],
        [f"Rs. {50 * (i % 20)}" for i in range(ROWS)],
        [f"{i % 20} zł" for i in range(ROWS)],
    ],
)
def test_amounts_do_not_become_categories(train, cells):
    assert "column 'x'" in train(csv_of(x=cells, y=SIZES, kind=KINDS), status=2)


def test_numbered_names_are_categories(train):
    assert train(csv_of(x=[f"Day {i % 7}" for i in range(ROWS)], kind=KINDS))["layers"] == [7, 2]


def test_a_quoted_cell_may_look_like_rows(train):
    note = holed(["ok"] * ROWS, '"one, two\nthree, four, five, six"', 5)
    assert train(csv_of(x=SIZES, note=note, kind=KINDS))["rows"] == ROWS


def test_a_model_of_format_1_predicts_as_it_did(predict):
    out, _ = predict("weight\tcoat\n1.500\tlong\n11.250\t\n12.125\tNA\n", model=OLD_MODEL)
    assert out.splitlines()[1:] == [
        "cat,0.706802,0.293198",
        "dog,0.379187,0.620813",
        "dog,0.343490,0.656510",
    ]


def damaged(item):
    """The item with each of its parts, in turn, replaced by something odd."""
    yield from (None, [], {}, "x", -1, 10**400, [[]])
    if isinstance(item, (dict, list)):
        for key in list(item)[:9] if isinstance(item, dict) else range(len(item)):
            for part in damaged(item[key]):
                changed = copy.copy(item)
                changed[key] = part
                yield changed


def test_no_damage_to_a_model_file_gives_a_traceback(train, capsys):
    train(csv_of(x=SIZES, hue=["red", "blue"] * 30, kind=KINDS))
    Path("t.csv").write_text("x,hue\n40,red\n")
    saved = json.loads(Path("m.json").read_text())
    for document in damaged(saved):
        Path("m.json").write_text(json.dumps(document))
        status = main(["predict", "m.json", "t.csv"])
        assert (status, capsys.readouterr().err.count("\n")) in ((0, 0), (2, 1))
    saved["preprocessing"]["features"] = []
    Path("m.json").write_text(json.dumps(saved))
    assert main(["predict", "m.json", "t.csv"]) == 2
    assert "damaged" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("content", "flag"),
    [
        ("a,y\n1,café\n".encode("cp1252"), "--encoding"),
        ("a,y\n1,2\n".encode("utf-16-le"), "--encoding"),
        (b"a;y\n1.234;u\n2.345;v\n3.456;v\n", "--decimal"),
        (b"a,y\n1,1\n2,2\n3,x\n", "--task classification"),
        (b"a,y\n1,u\n2,v\nx,v\n", "--categorical"),
        (b"a,y\n1,u\n2,u\n3,u\n4,v\n5,v\n6,v\n", "--numeric"),
    ],
)
def test_a_doubt_names_the_flag_that_settles_it(content, flag, tmp_path, capsys):
    (tmp_path / "t.csv").write_bytes(content)
    assert main(["train", str(tmp_path / "t.csv"), "--target", "y"]) == 2
    assert flag in capsys.readouterr().err
