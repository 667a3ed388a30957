"""The manual's examples print what it shows, its links work, and it lists every public name."""

import re
import shlex
from pathlib import Path

import pytest

import stepgrad
from stepgrad import nn
from stepgrad.cli import main, play
from stepgrad.playground.assembly import opening

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md")), *ROOT.glob("demos/*.md")]


def examples(text, language):
    """Each block of code, with the `text` block straight after it, which shows what it prints."""
    block = r"^```{}\n((?:(?!```).*\n)*)```\n"
    return re.findall(block.format(language) + rf"(?:\n{block.format('text')})?", text, re.M)


def pages_with(language):
    return [page for page in PAGES if examples(page.read_text("utf-8"), language)]


def name(page):
    return page.relative_to(ROOT).as_posix()


def run_python(text, capsys):
    names = {"__name__": "example"}
    for code, shown in examples(text, "python"):
        exec(compile(code, "example", "exec"), names)
        printed = capsys.readouterr().out
        assert not shown or printed == shown
        # Comments give results too: `print(f(3))  # 9.0` and `# w.grad is 1.573`.
        for result in re.findall(r"^print\(.*\)  # (-?[\d.]+)$", code, re.M):
            assert result in printed.splitlines()
        for variable, result in re.findall(r"# (\w+\.(?:grad|data)) \S+ (-?\d+\.?\d*)", code):
            decimals = len(result.partition(".")[2])
            assert round(eval(variable, names), decimals) == float(result)


def run_commands(text, capsys):
    for code, shown in examples(text, "sh"):
        for command in re.findall(r"(?:^|/)stepgrad (.*)", code, re.M):
            words = shlex.split(command, comments=True)
            if words[0] == "play":  # it would serve for ever, or need npm
                arguments = play._arguments(words[1:])
                assert opening(arguments.formula, arguments.variables)["replies"]
            else:
                assert main(words) == 0, command
        printed = capsys.readouterr().out
        assert not shown or printed == shown


@pytest.mark.parametrize("page", pages_with("python"), ids=name)
def test_python_examples_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    run_python(page.read_text("utf-8"), capsys)


@pytest.mark.parametrize("page", pages_with("sh"), ids=name)
def test_commands_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    flowers = [f"{i},{i % 7 + 0.5},{i % 2 * 3 + i % 5 / 10},{'ab'[i % 2]}" for i in range(1, 21)]
    for file in "flowers.csv", "new.csv":
        Path(file).write_text("\n".join(["id,length,width,species", *flowers]))
    run_commands(page.read_text("utf-8"), capsys)


@pytest.mark.parametrize(
    ("run", "page", "right", "wrong"),
    [
        (run_python, "docs/engine.md", "dy/dx = -2.3593", "dy/dx = 2.3593"),
        (run_python, "README.md", "w.grad is 1.573", "w.grad is 1.572"),
        (run_commands, "docs/walkthroughs.md", "value = 0.46", "value = 0.47"),
    ],
)
def test_a_wrong_output_is_noticed(run, page, right, wrong, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(AssertionError):
        run((ROOT / page).read_text("utf-8").replace(right, wrong), capsys)


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links(page):
    prose = re.sub(r"```.*?```|`[^`]*`", "", page.read_text("utf-8"), flags=re.S)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_public_name_is_listed():
    listed = set(
        re.findall(
            r"\w+", " ".join(re.findall("`(.*?)`", (ROOT / "docs/api.md").read_text("utf-8")))
        )
    )
    assert {*stepgrad.__all__, *nn.__all__} <= listed
