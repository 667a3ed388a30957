"""What Python answers the Formula tab and Share, against derivatives worked out elsewhere."""

import json
import math
import re
import subprocess
import sys

import mpmath
import pytest
from asking import ask

from stepgrad.playground import assembly
from stepgrad.playground.answers import answer

EXAMPLES = {x["en"]: x["state"] for x in assembly.examples()}


def gradients(reply):
    return {x["name"]: float(x["gradient"]) for x in reply["variables"] if "gradient" in x}


def test_gradients():
    reply = ask("formula", text="ln(a) + a*b - sin(b)", values="a=2;b=pi/4")
    assert float(reply["output"]["text"]) == pytest.approx(1.5568, abs=5e-4)
    exact = {"a": 0.5 + math.pi / 4, "b": 2 - math.cos(math.pi / 4)}
    assert gradients(reply) == pytest.approx(exact, rel=5e-4)


def test_a_new_variable_gets_a_number_and_an_old_one_goes():
    reply = ask("formula", text="x*y + 2z", values="y=7;gone=1")
    assert [x["name"] for x in reply["variables"]] == ["x", "y", "z"]
    assert gradients(reply) == {"x": 7, "y": float(reply["variables"][0]["text"]), "z": 2}


def test_a_variable_outside_the_domain_still_gets_its_field():
    reply = ask("formula", text="1 + ln(x - 3)")
    assert [x["name"] for x in reply["variables"]] == ["x"]
    assert (reply["error"]["start"], reply["error"]["end"]) == (4, 13)


def test_a_fault_in_a_number_names_its_variable():
    assert ask("formula", text="x*y", values="x=1;y=2..")["error"]["variable"] == "y"


@pytest.mark.parametrize("name", EXAMPLES)
def test_new_numbers_move_nothing(name):
    state = EXAMPLES[name] | {"updates": 0}
    before = ask("formula", **state)
    moved = next(x for x in before["variables"] if x["name"] == before["focus"])
    values = f"{state['values']};{moved['name']}={0.985 * moved['reach']:.3g}"
    placed = before["walk"]["layouts"][0]["placed"]
    after = ask("formula", **state | {"values": values}, placed=placed)
    pictures = [x["walk"]["layouts"][0]["pictures"][0] for x in (before, after)]
    assert pictures[0] != pictures[1]
    shapes = [re.findall(r' d="[^"]*"', x) for x in pictures]
    assert shapes[0] and shapes[0] == shapes[1]


def test_a_nudge():
    reply = ask("formula", text="y*x^3", values="x=2;y=0.5", focus="x", nudge="0.1")
    nudge = reply["plot"]["nudge"]
    assert (nudge["predicted"], nudge["real"]) == ("0.6", "0.6305")
    assert ask("formula", text="ln(x)", values="x=1", nudge="-2")["plot"]["nudge"]["real"] is None


@pytest.mark.parametrize(
    ("text", "function"),
    [
        ("u = x*k; u*sin(u)", lambda x: 2 * x * mpmath.sin(2 * x)),
        ("where(x > 0, x^2, k*x)", lambda x: x * x if x > 0 else 2 * x),
        ("max(x, 0.3)*k", lambda x: 2 * max(x, 0.3)),
        ("p = softmax(x, k); -ln(p0)", lambda x: mpmath.log(1 + mpmath.exp(2 - x))),
        ("sqrt(x)", lambda x: mpmath.sqrt(x) if x >= 0 else None),
    ],
)
def test_the_curve_read_from_its_own_axes(text, function):
    plot = ask("formula", text=text, values="x=1;k=2", focus="x")["plot"]

    def read(ticks, share):
        (a, low), (b, high) = ticks[0], ticks[-1]
        return float(low) + (share - a) / (b - a) * (float(high) - float(low))

    for at, point in enumerate(plot["curve"]):
        exact = function(read(plot["across"], at / (len(plot["curve"]) - 1)))
        shown = point and read(plot["up"], point[1])
        assert shown == (None if exact is None else pytest.approx(float(exact), abs=5e-3))


@pytest.mark.parametrize(("rate", "ending"), [(0.1, ""), (0.5, "flat"), (1.1, "overshot")])
def test_gradient_steps(rate, ending):
    reply = ask("formula", text="(w - 1)^2", values="w=3", rate=rate, updates=5)
    assert float(reply["variables"][0]["now"]) == pytest.approx(1 + 2 * (1 - 2 * rate) ** 5, 5e-4)
    assert (len(reply["plot"]["trail"]), reply["plot"]["ending"]) == (6, ending)
    assert all(0 <= share <= 1 for point in reply["plot"]["trail"] for share in point)


@pytest.mark.parametrize(("text", "ending"), [("w^4", "ran_away"), ("sqrt(w)", "left_domain")])
def test_a_run_that_diverges_stops(text, ending):
    plot = ask("formula", text=text, values="w=3", rate=2, updates=50)["plot"]
    assert plot["ending"] == ending and len(plot["trail"]) < 10


@pytest.mark.parametrize("lang", ["en", "zh"])
@pytest.mark.parametrize(
    ("fields", "limit"),
    [
        ({"text": "+".join(f"x{n}" for n in range(41))}, "40"),
        ({"text": "+".join("x" * 200)}, "150"),
        ({"text": "x" * 2001}, "2000"),
        ({"text": "(" * 60 + "x" + ")" * 60}, "50"),
        ({"text": "x", "updates": "1e9"}, "50"),
        ({"text": "x", "rate": "-1"}, "1000"),
        ({"text": "x", "how": "sideways"}, "forward"),
    ],
)
def test_past_a_limit(fields, limit, lang):
    message = ask("formula", lang=lang, **fields)["error"]["message"]
    assert limit in message
    assert bool(re.search("[一-鿿]", message)) == (lang == "zh")


@pytest.mark.parametrize("text", ["", "[", "3", "{}", '{"ask": "os.system"}', "[" * 99_999])
def test_anything_gets_a_reply(text):
    assert json.loads(answer(text))["error"]["message"]


@pytest.mark.parametrize("name", EXAMPLES)
def test_the_saved_code_gives_the_same_numbers(name, capsys):
    shown = ask("formula", **EXAMPLES[name])
    exec(ask("formula", **EXAMPLES[name], save="code")["file"]["text"], {})
    value, *lines = capsys.readouterr().out.splitlines()[-1 - len(gradients(shown)) :]
    assert float(value) == pytest.approx(float(shown["output"]["text"]), rel=5e-4)
    printed = {x: float(y) for x, y in map(str.split, lines)}
    assert printed == pytest.approx(gradients(shown), rel=5e-4)


def test_the_opening_takes_its_numbers_as_the_command_does():
    (reply,) = assembly.opening("x₁*y", ["x₁", "=", "7, y=pi"], "en")["replies"].values()
    assert gradients(reply) == {"x1": 3.142, "y": 7}
    with pytest.raises(ValueError, match="no variable z"):
        assembly.opening("x*y", ["z=1"])


def test_both_languages_have_every_phrase():
    english, chinese = assembly.words().values()
    holes = [{x: set(re.findall("{.*?}", y)) for x, y in z.items()} for z in (english, chinese)]
    assert holes[0] == holes[1]


def test_it_needs_only_the_standard_library_and_graphviz():
    program = """
import json, sys
sys.modules.update(dict.fromkeys(["numpy", "matplotlib", "llvmlite", "sympy", "PIL", "rich"]))
from stepgrad.playground.answers import answer
from stepgrad.playground.assembly import examples
requests = [{"ask": "formula", "rooms": [[900, 500]], **x["state"]} for x in examples()]
requests += [requests[0] | {"save": x} for x in ("picture", "page", "code")]
requests += [{"ask": "problem", "level": "hard"}]
requests += [{"ask": "practice", "text": "L = x^2", "answers": "L:3", "checked": 1}]
print([x["error"] for r in requests if "error" in (x := json.loads(answer(json.dumps(r))))])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"
