import numpy as np
import pytest

from stepgrad.tabular import records
from stepgrad.tabular.csv_reader import read_table
from stepgrad.tabular.decimals import is_numeric, read_numbers

CLEAN = "width,weight,kind\n1.5,1200,big cat\n-0.25,30,dog\n3,4500.5,dog\n"


@pytest.fixture
def read(tmp_path):
    def read(content, wanted=("kind",), **options):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, wanted, **options)

    return read


SPELLINGS = {
    "clean": CLEAN,
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "BOM": "\ufeff" + CLEAN,
    "Windows": CLEAN.replace("\n", "\r\n"),
    "old Mac": CLEAN.replace("\n", "\r"),
    "title": "Animals, by kind; 2024\n\n" + CLEAN,
    "title that is a column's name": "kind,,\n" + CLEAN,
    "separator hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "empty rows": CLEAN.replace("\n", "\n\n,,\n  \n"),
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace("big cat", ' "big cat"'),
    "empty columns": "".join(f",{line},\n" for line in CLEAN.splitlines()),
    "capitals": CLEAN.replace("width,weight,kind", "Width,WEIGHT,Kind"),
    "minus sign": CLEAN.replace("-", "−"),
    "thousands commas": CLEAN.replace("1200", '"1,200"').replace("4500.5", '"4,500.5"'),
    "thousands points": "width;weight;kind\n1,5;1.200;big cat\n-0,25;30;dog\n3;4.500,5;dog",
    "thousands spaces": "width;weight;kind\n1,5;1\xa0200;big cat\n-0,25;30;dog\n3;4 500,5;dog",
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_same_table(read, spelling):
    table = read(SPELLINGS[spelling])
    assert len(table.columns) == 3
    assert read_numbers(table, table.find("width")).tolist() == [1.5, -0.25, 3]
    assert read_numbers(table, table.find("weight")).tolist() == [1200, 30, 4500.5]
    assert table.columns[table.find("kind")] == ["big cat", "dog", "dog"]


def test_whatever_is_passed_over_is_noted(read):
    assert read(CLEAN + "\n\n").notes == []
    assert read("Pets\n,a,kind\n0,1,x\n\n1,2,y\n").notes == [
        "skipped 1 row above the header",
        "skipped 1 empty row",
        "left out column 1: it has no name",
    ]


def test_a_quoted_cell_may_hold_separators_and_line_breaks(read):
    table = read('a,b,kind\n1,2,"x, y\nz"\n3,4,w\n')
    assert table.columns["kind"] == ["x, y\nz", "w"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "the file is empty"),
        ("a,kind\n", "no data rows"),
        ("a,b\n1,2\n", "no column 'kind'; the columns are 'a', 'b'"),
        ("a,b\n1,kind\n2,x\n", "no column 'kind'; the columns are 'a', 'b'"),
        ("a,a,kind\n1,2,x\n", "two columns are named 'a'"),
        ("a,kind\n1,x\n1,5,y\n", "row 3 has 3 cells, but the header in row 1 has 2"),
        ("a,b,kind\n1,2,x\n\n1,y\n", "row 4 has 2 cells"),
        ('a,kind\n1,"x\n2,y\n3,z\n', "row 2 opens a quote"),
        ('a,kind\n1,"' + "x" * 200_000, "row 2 cannot be read"),
        ("n,kind\na,1\nb,2\nTotal,3\n", "row 4 holds totals"),
        ("a,kind\n1,café\n".encode("cp1252"), "line 2 .* is not utf-8 text"),
        (CLEAN.encode("utf-16"), "not utf-8 text"),
        (CLEAN.encode("utf-16-le"), "NUL byte"),
        ("kind" + ",x" * 5000, "5,001 columns; the limit is 5,000"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_broken_file_is_refused_with_its_cause(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_named_encoding_is_used(read):
    assert read("a,kind\n1,猫\n".encode("gbk"), encoding="gbk").columns["kind"] == ["猫"]
    with pytest.raises(ValueError, match="no text encoding named 'klingon'"):
        read(CLEAN, encoding="klingon")


def test_a_file_past_the_limit_is_refused(read, monkeypatch):
    monkeypatch.setattr(records, "MAX_BYTES", len(CLEAN) - 1)
    with pytest.raises(ValueError, match="larger than the limit"):
        read(CLEAN)


@pytest.mark.parametrize(
    ("cell", "problem"),
    [
        ("inf", "'inf' is not a number"),
        ("1_0", "'1_0' is not a number"),
        ("about 5", "'about 5' is not a number"),
        ('"2,5"', "'2,5' is not a number with the decimal mark '.'"),
        ("1e999", "'1e999' is past the limit"),
    ],
)
def test_a_bad_number_is_named_by_row_and_column(read, cell, problem):
    table = read(f"Title\nw,kind\n1.5,a\n\n{cell},b\n2,c\n")
    assert is_numeric(table.columns["w"])
    with pytest.raises(ValueError, match=f"row 5, column 'w': {problem}"):
        read_numbers(table, "w")


@pytest.mark.parametrize(
    ("content", "number"),
    [
        ("w,kind\n1.234,a", 1.234),
        ("w;kind\n1,234;a", 1.234),
        ("w;v;kind\n1.234;0,5;a", 1234),
        ("w;v;kind\n1.234;0.5;a", 1.234),
        ('w,v,kind\n"1,234",0.5,a', 1234),
    ],
)
def test_the_rest_of_the_file_settles_a_doubtful_mark(read, content, number):
    assert read_numbers(read(content), "w").tolist() == [number]


def test_a_lone_column_takes_either_mark(read):
    assert read_numbers(read("w\n1.234", ["w"]), "w").tolist() == [1.234]
    assert read_numbers(read("w\n1,5", ["w"]), "w").tolist() == [1.5]


def test_a_mark_that_nothing_settles_needs_the_option(read):
    with pytest.raises(ValueError, match=r"row 2, column 'w': '1\.234' could have a decimal"):
        read_numbers(read("w;kind\n1.234;a"), "w")
    assert read_numbers(read("w;kind\n1.234;a", decimal=","), "w").tolist() == [1234]
    assert read_numbers(read("w;kind\n1.234;a", decimal="."), "w").tolist() == [1.234]


def test_amounts_with_units_and_sparse_numbers_are_not_taken_for_categories():
    assert is_numeric(["1.5 kg", "2 kg", "30 kg"])
    assert is_numeric(["$1", "$2.50", "$3"])
    assert is_numeric(["NA", "", "NA", "4"])
    assert not is_numeric(["A1", "A2", "A3"])
    assert not is_numeric(["1st", "2nd", "3rd"])
    assert not is_numeric(["18-25", "26-35", "36-45"])


def test_numbers_are_read_to_the_last_bit(read):
    numbers = np.random.default_rng(0).normal(size=50) * 10.0 ** np.arange(-25, 25)
    text = "w;kind\n" + "".join(f"{x!r};a\n" for x in numbers.tolist())
    for spelling in (text, text.replace(".", ",")):
        assert (read_numbers(read(spelling), "w") == numbers).all()
