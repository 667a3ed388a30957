import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from stepgrad import nn
from stepgrad.cli import main
from stepgrad.nn.datasets import split_rows

QUICK = ["--hidden", "--epochs", "40", "--lr", "0.1", "--l2", "0"]
WEIGHTS = np.linspace(1.25, 20.25, 20)
PETS = "weight,coat,kind,price\n" + "".join(
    f"{w},{'long' if i % 2 else 'short'},{'dog' if w > 11 else 'cat'},"
    f"{1000 + 50 * w + 200 * (i % 2)}\n"
    for i, w in enumerate(WEIGHTS)
)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write("pets.csv", PETS)


@pytest.fixture
def run(capsys):
    def run(*argv, status=0):
        assert main(list(argv)) == status
        return capsys.readouterr()

    return run


@pytest.fixture
def train(run):
    def train(target, *more, data="pets.csv"):
        argv = ["train", data, "--target", target, "-o", "model.json", "--json", *QUICK, *more]
        return json.loads(run(*argv).out)

    return train


def write(name, text):
    Path(name).write_text(text, encoding="utf-8")


def rows_of(text):
    return list(csv.reader(io.StringIO(text)))


def test_classes_come_back_with_their_labels(run, train):
    report = train("kind", "--ignore", "price")
    assert report["task"] == "classification"
    assert (report["rows"], report["test_rows"], report["features"]) == (20, 4, ["weight", "coat"])
    assert report["test_accuracy"] > report["baseline_accuracy"] == 0.5

    write("new.csv", "name;Coat;weight\nRex;long;19.5\nTom;short;2\n")
    header, rex, tom = rows_of(
        run("predict", "model.json", "new.csv", "--keep", "name", "--probabilities").out
    )
    assert header == ["name", "predicted_kind", "probability_cat", "probability_dog"]
    assert (rex[:2], tom[:2]) == (["Rex", "dog"], ["Tom", "cat"])
    assert float(rex[3]) == pytest.approx(1 - float(rex[2]), abs=2e-6)
    assert float(rex[3]) > 0.9


def test_amounts_come_back_in_their_units(run, train):
    report = train("price", "--ignore", "kind", "--epochs", "100")
    assert report["task"] == "regression"
    assert report["test_rmse"] < 10 < 100 < report["baseline_rmse"]
    write("new.csv", "coat,weight\nlong,10\n")
    _, (price,) = rows_of(run("predict", "model.json", "new.csv").out)
    assert float(price) == pytest.approx(1700, abs=10)


def test_the_test_rows_have_no_influence_on_the_model(train):
    kinds = (WEIGHTS > 11).astype(int)
    kept, held = split_rows(kinds, 0.2, stratify=True, seed=0)
    train("kind")
    saved = Path("model.json").read_text()
    mean = nn.load_preprocessing("model.json")["features"][0]["mean"]
    assert mean == pytest.approx(WEIGHTS[kept].mean())
    write("pets.csv", PETS.replace(f"\n{WEIGHTS[held[0]]},", "\n999,"))
    train("kind")
    assert Path("model.json").read_text() == saved


def test_noise_gets_a_stronger_penalty_than_a_clean_line(run):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(35, 4))

    def chosen(y):
        np.savetxt("t.csv", np.column_stack([x, y]), "%.4f", ",", header="a,b,c,d,y", comments="")
        return json.loads(run("train", "t.csv", "--target", "y", "--json", *QUICK[:-2]).out)["l2"]

    assert chosen(rng.normal(size=35)) >= 10 * chosen(x.sum(axis=1))


def test_a_messy_file_gives_the_same_report_and_says_what_it_skipped(run):
    messy = PETS.replace(",", " ; ").replace(".", ",").replace("\n5", "\n;;;\n5")
    write("messy.csv", "\ufeffPets, 2024\n\n" + messy)
    clean, other = (run("train", f, "--target", "kind", *QUICK) for f in ("pets.csv", "messy.csv"))
    assert clean.out == other.out
    assert "classification: 'kind' holds text" in clean.out
    assert "50.0%, by always giving the commonest class" in clean.out
    assert clean.err == ""
    assert other.err == "note: skipped 1 row above the header\nnote: skipped 1 empty row\n"


def test_text_in_the_predictions_stays_text(run, train):
    write("pets.csv", PETS.replace("dog", "=1+1").replace("cat", "-1"))
    train("kind", "--ignore", "price", "coat", "--task", "classification")
    write("new.csv", "@who,weight\n猫;=2,1\n\x1b[2J,20\n")
    run("predict", "model.json", "new.csv", "--keep", "@who", "-o", "out.csv")
    assert Path("out.csv").read_bytes().decode() == (
        "\ufeff'@who,predicted_kind\n猫;'=2,-1\n\\x1b[2J,'=1+1\n"
    )


@pytest.mark.parametrize(
    ("argv", "cause"),
    [
        ("train absent.csv --target kind", "absent.csv"),
        ("train pets.csv", "--target"),
        ("train pets.csv --target breed", "no column 'breed'; the columns are 'weight', "),
        ("train slip.csv --target kind", "row 3, column 'weight': 'heavy'"),
        ("train pets.csv --target kind --task regression", "row 2, column 'kind': 'cat'"),
        ("train pets.csv --target kind --ignore weight coat price", "no column to learn from"),
        ("train pets.csv --target kind --hidden 0", "--hidden"),
        ("train pets.csv --target kind --hidden 999 999", "the limit is 500,000"),
        ("train pets.csv --target kind --test-size 20", "between 0 and 1"),
        ("train pets.csv --target kind -o pets.csv", "would overwrite the input"),
        ("train pets.csv --target kind -o nowhere/m.json", "there is no folder"),
        ("predict model.json slip.csv", "row 3, column 'weight': 'heavy'"),
        ("predict model.json curly.csv", "row 2, column 'coat': 'curly' is not one of"),
        ("predict model.json narrow.csv", "no column 'coat'"),
        ("predict model.json pets.csv -o pets.csv", "would overwrite the input"),
        ("predict pets.csv model.json", "not a stepgrad model"),
        ("predict bare.json pets.csv", "not from `stepgrad train`"),
    ],
)
def test_bad_input_gets_one_line(run, train, argv, cause):
    train("kind", "--epochs", "1")
    nn.save(nn.MLP(1, [1]), "bare.json")
    write("slip.csv", PETS.replace("\n2.25", "\nheavy") + "\n\n1,long,cat,1\n")
    write("curly.csv", PETS.replace("short", "curly"))
    write("narrow.csv", "weight,price\n1,2\n")
    out, err = run(*argv.split(), status=2)
    assert out == ""
    assert cause in err
    assert err.count("\n") == 1
    assert Path("pets.csv").read_text() == PETS


@pytest.mark.slow
@pytest.mark.parametrize(
    ("target", "ignored", "extra"),
    [("kind", ["coat"], "boundary"), ("price", ["coat", "kind"], "fit")],
)
def test_plots_are_saved(train, target, ignored, extra):
    paths = [Path(p) for p in train(target, "--plots", "out", "--ignore", *ignored)["plots"]]
    assert {path.stem for path in paths} == {"loss", "gradients", "activations", "test", extra}
    assert all(path.read_bytes().startswith(b"\x89PNG") for path in paths)


def test_plots_of_an_earlier_model_do_not_stay(train):
    train("price", "--plots", "out", "--ignore", "coat", "kind")
    assert Path("out/fit.png").exists()
    write("out/boundary.png", "the user's own")
    paths = train("price", "--plots", "out")["plots"]
    assert set(Path("out").iterdir()) == set(map(Path, [*paths, "out/boundary.png"]))


@pytest.mark.slow
def test_the_defaults_follow_a_spiral(run):
    pytest.importorskip("llvmlite")
    rows = np.column_stack(nn.datasets.spirals(300, classes=3))
    np.savetxt("t.csv", rows, "%.5g", ",", header="a,b,arm", comments="")
    assert json.loads(run("train", "t.csv", "--target", "arm", "--json").out)["test_accuracy"] > 0.9


def test_training_loads_no_plotting_library():
    argv = ["train", "pets.csv", "--target", "kind", *QUICK]
    code = f"import sys, stepgrad.cli as c; sys.exit(c.main({argv}) or 'matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True).returncode == 0
