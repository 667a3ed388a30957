"""`check_backward`: test the backward pass of a layer that is written with NumPy arrays."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from stepgrad.autograd.checking.layer import Array, Entry, Layer, Probe
from stepgrad.autograd.checking.layer_diagnosis import (
    diagnose_shape,
    diagnose_values,
    transposing_helps,
)
from stepgrad.autograd.checking.mismatch import GradientMismatch, Inconclusive
from stepgrad.autograd.checking.numerical import Verdict
from stepgrad.autograd.checking.rule_check import Report
from stepgrad.autograd.machinery.signatures import (
    positional_names,
)

ENTRIES = 48  # of each gradient, on each set of arrays


def check_backward(
    forward: Callable[..., Any], backward: Callable[..., Any], *arrays: Any, seed: int = 0
) -> Report:
    """Compare a layer's gradients with numerical ones, or raise `GradientMismatch`.

    forward   (*arrays) -> an array or a number
    backward  (upstream, *arrays) -> a gradient, or None, for each array
    arrays    example inputs; a tuple of whole numbers is the shape of a random one
    """
    __tracebackhide__ = True  # pytest then shows the caller's line and the message
    if not arrays:
        raise TypeError("check_backward needs example arrays, or their shapes, such as (4, 3)")
    rng = np.random.default_rng(seed)
    name = getattr(forward, "__name__", "f").replace("<lambda>", "f")
    names = _names(forward, len(arrays))
    given = Layer(forward, backward, tuple(_as_input(x, rng) for x in arrays), seed % 2**32)
    with _numpy_left_as_found():
        # An error on the caller's own arrays is the caller's to see.
        if not np.isfinite(out := given.output()).all():
            raise ValueError(f"{name} gives NaN or inf for these arrays; pass ones in its domain")
        if not all(np.array_equal(out, given.output()) for _ in range(4)):
            raise Inconclusive(
                f"{name} gives different values for the same input. Draw its random numbers with "
                "np.random.rand or from a generator that it seeds itself, or pass the mask in."
            )
        first = _gradients(_probe(given, rng), names)
        checked = [i for i, grad in enumerate(first) if grad is not None]
        # Even a float32 layer usually keeps all the digits of the float64 that it is given.
        given = given.replacing({i: np.asarray(given.inputs[i], float)[()] for i in checked})
        tallies = {i: Counter[Verdict]() for i in checked}
        for probe in _probes(given, checked, rng):
            grads = _gradients(probe, names)
            for i in checked:
                entries = _checked(probe, i, grads, names, rng, generated=probe.layer is not given)
                tallies[i].update(entry.verdict for entry in entries)
    for i, tally in tallies.items():
        if tally[Verdict.UNSURE] > 0.75 * tally.total():
            raise Inconclusive(f"the gradient of {names[i]} is unchecked: {Verdict.UNSURE.value}")
    total = sum(tallies.values(), Counter[Verdict]())
    notes = tuple(f"{x} takes no gradient" for i, x in enumerate(names) if i not in checked)
    return Report(name, total.total() - total[Verdict.UNSURE], total[Verdict.UNSURE], 0, notes)


@contextmanager
def _numpy_left_as_found() -> Iterator[None]:
    state = np.random.get_state()
    try:
        with np.errstate(all="ignore"):
            yield
    finally:
        np.random.set_state(state)


def _names(forward: Callable[..., Any], count: int) -> list[str]:
    names = positional_names(forward)[:count]
    return names if len(names) == count else [f"input {i + 1}" for i in range(count)]


def _as_input(x: Any, rng: np.random.Generator) -> Any:
    if isinstance(x, tuple) and all(isinstance(n, (int, np.integer)) for n in x):
        return rng.normal(size=x)
    return np.array(x) if isinstance(x, list) else x


def _probe(layer: Layer, rng: np.random.Generator) -> Probe:
    out = layer.output()
    # Never near 0 or 1, at which a lost or an ignored upstream gradient would not show.
    upstream = np.asarray(rng.choice((-1, 1), out.shape) * rng.uniform(1.2, 3.0, out.shape))
    is_single = out.any() and (out == out.astype(np.float32)).all() and (out * 2**12 % 1).any()
    return Probe(layer, out.astype(float), upstream, bool(is_single) or out.dtype == np.float32)


def _probes(given: Layer, checked: Sequence[int], rng: np.random.Generator) -> Iterator[Probe]:
    """The given arrays, then others like them: a bias of zeros or a scale of ones hides a lot."""
    yield _probe(given, rng)
    # A loss may clip its probabilities, and its backward need not know what to do outside them.
    is_loss = not given.output().ndim or len(checked) < len(given.inputs)
    for keep_signs in (True, is_loss):
        try:
            like = {i: _like(given.inputs[i], keep_signs, rng) for i in checked}
            probe = _probe(given.replacing(like), rng)
        except (ArithmeticError, ValueError, AssertionError):  # outside its domain
            continue
        if np.isfinite(probe.out).all():
            yield probe


def _like(x: Array, keep_signs: bool, rng: np.random.Generator) -> Any:
    """Random numbers of the size of `x`. Probabilities and variances can stay what they are."""
    if keep_signs and x.any() and x.min() >= 0:
        return x * rng.uniform(0.5, 0.98, x.shape)
    return np.asarray(rng.normal(size=x.shape) * (np.sqrt(np.mean(x**2)) or 0.5))[()]


def _gradients(probe: Probe, names: Sequence[str]) -> list[Any]:
    """A gradient or None for each input. Backward may leave out labels and settings."""
    __tracebackhide__ = True
    inputs = probe.layer.inputs
    try:
        grads = probe.layer.gradients(probe.upstream)
    except ValueError as error:
        mistake = "wrong shape: two arrays in backward do not fit together"
        if not any(word in str(error) for word in ("shape", "dimension")):
            raise
        for listed, found in transposing_helps(probe, names):
            if all(g is None or np.shape(g) in map(np.shape, inputs) for g in found):
                mistake = f"missing transpose: the shapes fit with {listed} transposed"
                break
        raise _mismatch(f"backward fails: {error}", mistake) from error
    if len(grads) != len(inputs):
        real = [i for i, x in enumerate(inputs) if np.asarray(x).dtype.kind == "f" and np.ndim(x)]
        if len(grads) == 1:
            real = [*(i for i in real if np.shape(inputs[i]) == np.shape(grads[0])), *real, 0][:1]
        places = real if len(real) == len(grads) else []
        if not places:
            raise _mismatch(
                f"backward returns {len(grads)} gradients for {', '.join(names)}",
                "wrong number of gradients: return one for each input, or None in its place",
            )
        grads = [dict(zip(places, grads, strict=True)).get(i) for i in range(len(inputs))]
    # Zeros for whole numbers are how some say that labels take no gradient.
    whole = [np.asarray(x).dtype.kind in "iub" for x in inputs]
    if any(grad is not None and not w for grad, w in zip(grads, whole, strict=True)):
        grads = [None if w and not np.any(g) else g for g, w in zip(grads, whole, strict=True)]
    if all(grad is None for grad in grads):
        raise _mismatch("backward returns no gradient", "the return is missing")
    return grads


def _checked(
    probe: Probe,
    at: int,
    grads: list[Any],
    names: Sequence[str],
    rng: np.random.Generator,
    generated: bool,
) -> list[Entry]:
    __tracebackhide__ = True
    claimed, shape = np.asarray(grads[at], float), np.shape(probe.layer.inputs[at])
    if claimed.shape != shape:
        found = f"the gradient of {names[at]} has shape {claimed.shape}, not {shape}"
        raise _mismatch(found, diagnose_shape(probe, at, grads, names), position=at)
    chosen = rng.choice(claimed.size, min(claimed.size, ENTRIES), replace=False).tolist()
    if claimed.size > ENTRIES:  # a sample would miss the few entries that a sparse gradient has
        chosen += [probe.suspect(at, claimed, rng), *np.argsort(abs(claimed), None)[-8:]]
    indices = [tuple(map(int, np.unravel_index(i, shape))) for i in sorted(set(chosen))]
    entries = probe.entries(at, claimed, indices)
    wrong = [entry for entry in entries if entry.verdict is Verdict.WRONG]
    if not wrong:
        return entries
    first = wrong[0]
    place = f"{names[at]}[{', '.join(map(str, first.index))}]" if shape else names[at]
    raise _mismatch(
        f"the gradient of {names[at]} is wrong in {len(wrong)} of {len(entries)} entries tried, "
        f"on {'random arrays of the given shapes' if generated else 'the given arrays'}\n"
        f"  entry:          {place}\n"
        f"  claimed:        {first.claimed:.6g}\n"
        f"  numerical:      {first.numerical.slope:.6g}",
        diagnose_values(probe, at, grads, entries, names),
        position=at,
        index=first.index,
        claimed=first.claimed,
        numerical=first.numerical.slope,
        inputs=probe.layer.inputs,
        upstream=probe.upstream,
    )


def _mismatch(found: str, mistake: str, **details: Any) -> GradientMismatch:
    error = GradientMismatch(f"{found}\n  likely mistake: {mistake}")
    vars(error).update(details, mistake=mistake, order=1)
    return error
