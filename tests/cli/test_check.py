import json

import pytest

from stepgrad.autograd.machinery.base import BUILT_IN, RULES
from stepgrad.cli import main

HEADER = "import math\nfrom stepgrad import check_rule, define_op\n"
RIGHT = "define_op('cube', lambda x: x**3, lambda out, x: (3 * x * x,))\n"
WRONG = "op = define_op('[b]co/s', math.cos, lambda out, x: (math.sin(x),))\n"


@pytest.fixture
def check(tmp_path, capsys):
    def run(source, *options, encoding="utf-8"):
        (tmp_path / "rules.py").write_bytes((HEADER + source).encode(encoding))
        status = main(["check", str(tmp_path / "rules.py"), *options])
        return status, *capsys.readouterr()

    return run


def test_with_no_file_the_built_in_table_is_checked(capsys, monkeypatch):
    monkeypatch.setattr("stepgrad.cli.check.BUILT_IN", {n: BUILT_IN[n] for n in ("add", "tanh")})
    assert main(["check", "--json"]) == 0
    assert [r["name"] for r in json.loads(capsys.readouterr().out)["rules"]] == ["add", "tanh"]


def test_right_rules_exit_0_even_when_saved_on_windows(check, tmp_path):
    source = RIGHT + "# 立方\nif __name__ == '__main__':\n    raise SystemExit(5)\n"
    status, out, _ = check(source.replace("\n", "\r\n"), encoding="utf-8-sig")
    assert status == 0 and "cube" in out and "1 of 1 passed" in out
    assert [path.name for path in tmp_path.iterdir()] == ["rules.py"]


def test_a_wrong_rule_exits_1_and_the_rest_are_still_marked(check, tmp_path):
    status, out, _ = check(WRONG + RIGHT, "--plots", str(tmp_path / "plots"))
    assert status == 1 and "sign flipped" in out and "1 of 2 passed" in out
    assert out.count("[b]co/s") == 2
    assert [path.suffix for path in (tmp_path / "plots").iterdir()] == [".png"]


def test_a_mended_rule_loses_its_plot(check, tmp_path):
    check(WRONG, "--plots", str(tmp_path))
    assert len(list(tmp_path.glob("*.png"))) == 1
    check(WRONG.replace("(math.sin", "(-math.sin"), "--plots", str(tmp_path))
    assert not list(tmp_path.glob("*.png"))


def test_json_is_one_object_whatever_the_file_prints(check):
    source = "print('hello')\ndefine_op('two', abs, lambda out, x: (1, 2))\n"
    source += "define_op('nowhere', lambda x: 1 / 0, lambda out, x: (1,))\n"
    status, out, _ = check(source + RIGHT, "--json")
    result = json.loads(out)
    assert (status, result["passed"]) == (1, False)
    assert [r["verdict"] for r in result["rules"]] == ["error", "inconclusive", "ok"]


def test_a_file_that_fails_its_own_check_exits_1(check):
    status, out, _ = check(WRONG + "check_rule(op)\n")
    assert status == 1 and "stopped at its own check" in out


def test_a_file_can_import_its_neighbours(check, tmp_path):
    (tmp_path / "neighbouring_rules.py").write_text(HEADER + RIGHT)
    assert check("import neighbouring_rules\n")[0] == 0


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("", "defines no operation"),
        ("def f(:\n", "SyntaxError"),
        ("missing\n", "line 3: NameError"),
        (WRONG + "raise SystemExit(0)\n", "SystemExit"),
    ],
)
def test_a_file_that_does_not_run_gets_one_line(check, source, cause):
    status, out, err = check(source)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert cause in err


def test_a_rule_may_have_a_built_in_name(check):
    source = "define_op('sigmoid', lambda x: 1 / (1 + math.exp(-x)), lambda out, x: out)\n"
    marks = json.loads(check(source + RIGHT, "--json")[1])["rules"]
    assert [(r["name"], r["verdict"]) for r in marks] == [("sigmoid", "wrong"), ("cube", "ok")]
    assert "stopped at its own check" in check(source + "check_rule('sigmoid')")[1]
    assert RULES["sigmoid"] is BUILT_IN["sigmoid"]


def test_points_that_went_unjudged_are_counted(check):
    source = "define_op('size', abs, lambda out, x: 1 if x > 0 else -1)\n"
    unjudged = json.loads(check(source, "--json")[1])["rules"][0]["unjudged"]
    out = check(source)[1]
    assert unjudged > 0 and "not judged" in out and str(unjudged) in out.split()


def test_a_missing_file(tmp_path, capsys):
    assert main(["check", str(tmp_path / "absent.py")]) == 2
    assert "absent.py" in capsys.readouterr().err
