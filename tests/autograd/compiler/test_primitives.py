"""The vector series against mpmath, and the whole table against the reference rows."""

import json
from pathlib import Path

import mpmath
import numpy as np
import pytest
from exact import EXACT

from stepgrad import NumericalError, Value, jit
from stepgrad.autograd.machinery.base import BUILT_IN

EDGES = json.loads((Path(__file__).parents[2] / "data" / "edges.json").read_text())
DRAW = np.random.default_rng(0)
SIZES = np.concatenate([10.0 ** DRAW.uniform(-320, 308, 150), DRAW.uniform(0, 45, 250), [709.7]])
SIGNED = np.concatenate([SIZES, -SIZES, DRAW.uniform(-745, 709, 200), [0.0]])
TURNS = np.concatenate([SIGNED, np.arange(1, 600_000, 4999) * (np.pi / 2)])


@pytest.mark.parametrize(
    ("name", "points"),
    [
        ("exp", SIGNED[SIGNED < 709.78]),
        ("expm1", SIGNED[SIGNED < 709.78]),
        ("tanh", SIGNED),
        ("log", np.concatenate([SIZES, 1 + DRAW.normal(0, 1e-9, 50), [5e-324, 1.7e308]])),
        ("log1p", SIGNED[SIGNED > -1]),
        ("atan", SIGNED),
        ("sinh", SIGNED[abs(SIGNED) < 710]),
        ("cosh", SIGNED[abs(SIGNED) < 710]),
        ("log10", SIZES),
        ("log2", SIZES),
        ("sin", TURNS),
        ("cos", TURNS),
    ],
)
def test_series_are_right_to_a_few_units_in_the_last_place(name, points, machine_code_only):
    with mpmath.workdps(40):
        exact = [float(EXACT[name](mpmath.mpf(x))) for x in points]
    compiled = jit(lambda x: BUILT_IN[name](x[0]))
    np.testing.assert_allclose(compiled(points[:, None]), exact, rtol=1.5e-15, atol=1e-323)
    np.testing.assert_allclose([compiled([x]) for x in points], exact, rtol=1.5e-15, atol=1e-323)


def test_tanh_stays_within_one():
    assert jit(lambda x: x[0].tanh())(np.linspace(15, 25, 20_000)[:, None]).max() == 1


@pytest.mark.parametrize("op", sorted({row["op"] for row in EDGES}))
def test_reference_rows(op, machine_code_only):
    rows = [row for row in EDGES if row["op"] == op]
    function = getattr(Value, op) if op in ("leaky_relu", "elu") else BUILT_IN[op]
    compiled = jit(lambda x: function(*x))
    together = compiled.value_and_grad([row["args"] for row in rows])
    one_by_one = zip(*[compiled.value_and_grad(row["args"]) for row in rows], strict=True)
    for values, grads in together, one_by_one:
        np.testing.assert_allclose(values, [row["value"] for row in rows], rtol=1e-12)
        np.testing.assert_allclose(grads, [row["grads"] for row in rows], rtol=1e-12)


@pytest.mark.parametrize("exponent", [-3, -2, -1.5, -1, -0.5, 0, 0.5, 1, 2, 3, 4, 5, 1.7])
def test_constant_powers_agree_with_eager_on_values_and_errors(exponent):
    compiled = jit(lambda x: x[0] ** exponent)
    for number in (2.5, 0.3, 0.0, -1.5, 1e-200, 1e200):
        x = Value(number)
        try:
            y = x**exponent
            y.backward()
        except NumericalError:
            with pytest.raises(NumericalError, match="pow"):
                compiled.value_and_grad([number])
        else:
            value, slope = compiled.value_and_grad([number])
            np.testing.assert_allclose([value, *slope], [y.data, x.grad], rtol=1e-14)


def test_the_slope_of_tanh_keeps_its_accuracy_down_to_the_smallest_normal_float(machine_code_only):
    points = np.concatenate(
        [np.linspace(-354.8, 354.8, 301), DRAW.uniform(0, 6, 100), [400, 1e308]]
    )
    exact = [float(mpmath.sech(min(x, 1e3)) ** 2) for x in points]
    slopes = jit(lambda x: x[0].tanh()).value_and_grad(points[:, None])[1]
    np.testing.assert_allclose(slopes[:, 0], exact, rtol=1e-12)
