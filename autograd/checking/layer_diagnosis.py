"""The mistake behind a layer's wrong gradient: each is planted or undone, to see if it fits."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import combinations
from typing import Any

import numpy as np

from stepgrad.autograd.checking.layer import Array, Entry, Probe
from stepgrad.autograd.checking.numerical import Verdict

UNNAMED = "none of the usual ones; derive one entry by hand, summing over every output it affects"


def diagnose_shape(probe: Probe, position: int, grads: Sequence[Any], names: Sequence[str]) -> str:
    given, shape = np.asarray(grads[position]), np.shape(probe.layer.inputs[position])

    def is_right(found: Array) -> bool:
        if found.size != np.prod(shape):
            return False
        indices = [np.unravel_index(i, shape) for i in range(0, found.size, found.size // 12 + 1)]
        verdicts = {e.verdict for e in probe.entries(position, found.reshape(shape), indices)}  # type: ignore[arg-type]
        return Verdict.AGREES in verdicts and Verdict.WRONG not in verdicts

    if given.T.shape == shape and is_right(given.T):
        return "wrong shape; missing transpose: the gradient is right once it is transposed"
    if is_right(given):
        return f"wrong shape: the numbers are right, so reshape them to {shape}"
    for count in range(1, given.ndim + 1):
        for axes in combinations(range(given.ndim), count):
            if is_right(np.asarray(given.sum(axes))):
                over = (
                    "the batch" if 0 in axes or given.ndim == 2 else "the positions that share it"
                )
                axis = axes[0] if count == 1 else axes
                return f"wrong shape; missing sum over {over}: sum the gradient over axis {axis}"
    for name, other in zip(names, grads, strict=True):
        if other is not None and np.shape(other) == shape and is_right(np.asarray(other)):
            return f"wrong shape; gradients out of order: the right one is in {name}'s place"
    return "wrong shape: a gradient has the shape of its input"


def diagnose_values(
    probe: Probe, position: int, grads: Sequence[Any], entries: list[Entry], names: Sequence[str]
) -> str:
    wrong = [e for e in entries if e.verdict is Verdict.WRONG]
    known = [e for e in entries if e.verdict is not Verdict.UNSURE]
    given = np.asarray(grads[position], float)
    if not np.isfinite(given).all():
        return "undefined gradient: it holds NaN or inf where the forward is smooth"
    if not given.any():
        return "gradient left out: backward gives 0, but the output depends on this input"
    with suppress(Exception):  # a backward need not cope with anything but what it is meant for
        if np.array_equal(_again(probe, position, grads, 0.5 - 2 * probe.upstream), given):
            return "upstream gradient ignored: backward gives the same whatever it is passed"
    if factor := _factor(known, wrong, probe):
        return factor
    if sum(not e.numerical.allows(0) for e in known) > 1:
        for words, repaired in _repairs(probe, position, grads, names):
            fits = np.shape(repaired) == given.shape
            if fits and all(e.numerical.allows(repaired[e.index]) for e in known):
                return words
    if given.shape == probe.upstream.shape and np.allclose(given, probe.upstream):
        return "local derivative missing: backward passes the upstream gradient on unchanged"
    right = [e for e in entries if e.verdict is Verdict.AGREES and e.claimed]
    if len(wrong) > 1 and (
        part := _part_that_arrives(probe, position, grads, wrong[:8], right[:4])
    ):
        return part
    if len(wrong) > 1 and all(e.numerical.allows(0) for e in wrong):
        return "mask missing: a gradient flows to entries that do not affect the output"
    if len(wrong) > 1 and not any(e.claimed for e in wrong):
        return "entries left out: backward gives 0 for some entries that affect the output"
    if len(wrong) > 1 and all(not e.claimed or e.numerical.allows(0) for e in wrong):
        return "wrong mask: the gradient goes to other entries than those that affect the output"
    return UNNAMED


def transposing_helps(probe: Probe, names: Sequence[str]) -> Iterator[tuple[str, list[Any]]]:
    """What backward returns with one or two of its matrices transposed, where it then runs."""
    arrays = dict(enumerate(probe.layer.inputs)) | {-1: probe.upstream}
    matrices = [i for i, x in arrays.items() if getattr(x, "ndim", 0) == 2]
    for chosen in [*combinations(matrices, 1), *combinations(matrices, 2)]:
        turned = {i: arrays[i].T for i in chosen}
        with suppress(Exception):
            found = probe.layer.gradients(turned.get(-1, probe.upstream), turned)
            listed = " and ".join("the upstream gradient" if i < 0 else names[i] for i in chosen)
            yield listed, found


def _again(probe: Probe, position: int, grads: Sequence[Any], upstream: Any) -> Any:
    return _like(grads, position, probe.layer.gradients(np.asarray(upstream)))


def _like(grads: Sequence[Any], position: int, returned: Sequence[Any]) -> Any:
    """The gradient in `returned`, which may lack some Nones, that stands for `grads[position]`."""
    earlier = sum(x is not None for x in grads[:position])
    return np.asarray([x for x in returned if x is not None][earlier])


def _factor(known: list[Entry], wrong: list[Entry], probe: Probe) -> str:
    clearest = max(wrong, key=lambda e: abs(e.numerical.slope) / (e.numerical.error or 1))

    def fits(factor: float) -> bool:
        return all(e.numerical.allows(e.claimed / factor) for e in known)

    if clearest.numerical.allows(0) or not clearest.claimed:
        return ""
    if fits(-1):
        return "sign flipped"
    shapes = [np.shape(x) for x in probe.layer.inputs if isinstance(x, np.ndarray)]
    counts = [(s[0], "rows") for s in shapes[:1] if s] + [(n, "") for s in shapes for n in s]
    counts += [(int(np.prod(s)), "entries") for s in shapes]
    for count, what in counts:
        meaning = f"the number of {what}" if what else "the length of an axis"
        # A factor of 2 is as likely to come from a square.
        hedge = "; or a factor of 2 from a square" * (count == 2)
        if count > 1 and fits(count):
            return f"lost 1/M: the gradient is {count} times too large, which is {meaning}{hedge}"
        if count > 1 and fits(1 / count):
            return (
                f"extra 1/M: the gradient is {count} times too small, which is {meaning}, "
                f"as with a mean in place of a sum{hedge}"
            )
    factor = clearest.claimed / clearest.numerical.slope
    if len(wrong) > 1 and fits(factor):
        return f"constant factor: backward gives {factor:.4g} times the gradient"
    return ""


def _repairs(
    probe: Probe, position: int, grads: Sequence[Any], names: Sequence[str]
) -> Iterator[tuple[str, Any]]:
    given, layer = np.asarray(grads[position]), probe.layer
    for name, other in zip(names, grads, strict=True):
        if other is not None:
            yield f"gradients out of order: the right one is in {name}'s place", np.asarray(other)
    yield "missing transpose: the gradient is right once it is transposed", given.T
    for listed, found in transposing_helps(probe, names):
        axis = ", or a sum over the wrong axis" * (given.size < probe.upstream.size)
        words = f"missing transpose{axis}: the gradient is right with {listed} transposed"
        yield words, _like(grads, position, found)
    for name, x in zip(names, layer.inputs, strict=True):
        # A backward that redoes the forward needs x both ways round, so undo just the product.
        if getattr(x, "ndim", 0) == 2 == given.ndim:
            words = f"missing transpose: the gradient is right with {name} transposed"
            with suppress(ValueError):  # it is not square, or has no inverse
                yield words, given @ np.linalg.solve(x, x.T)
            with suppress(ValueError):
                yield words, x.T @ np.linalg.solve(x, given)
    yield "kernel flipped: the gradient is right once it is turned by 180°", _turned(given)
    for i, x in enumerate(layer.inputs):
        if not isinstance(x, np.ndarray):
            continue
        changes = {f"kernel flipped: backward needs {names[i]} turned by 180°": _turned(x)}
        if i == position and x.shape == probe.out.shape:
            changes[f"input used for output: backward needs the output for {names[i]}"] = probe.out
        for words, new in changes.items():
            with suppress(Exception):
                yield words, _like(grads, position, layer.gradients(probe.upstream, {i: new}))
        with suppress(ValueError):
            yield f"missing factor: the gradient is right once multiplied by {names[i]}", given * x
            yield (
                f"extra factor: the gradient is right without {names[i]}",
                given / np.where(x, x, 1),
            )


def _turned(x: Array) -> Array:
    return np.flip(x, (-1, -2)[: x.ndim])


def _part_that_arrives(
    probe: Probe, position: int, grads: Sequence[Any], wrong: list[Entry], right: list[Entry]
) -> str:
    """A gradient is a sum with a term for each output. Backward may have kept only some."""
    terms = [probe.terms(position, e.index, e.numerical.step) for e in wrong + right]
    if not probe.out.ndim or any(t.shape != probe.out.shape for t in terms):
        return ""

    def near(entry: Entry, found: Any) -> Any:
        return (abs(found - entry.claimed) <= entry.numerical.error) & (found != 0)

    pairs = list(zip(wrong + right, terms, strict=True))
    same_shape = np.shape(probe.layer.inputs[position]) == probe.out.shape

    def misses_others(entry: Entry, terms: Array) -> bool:
        alone = np.zeros_like(probe.upstream)
        alone[entry.index] = probe.upstream[entry.index]
        others = abs(terms.sum() - terms[entry.index]) > entry.numerical.error
        return bool(others and near(entry, _again(probe, position, grads, alone)[entry.index]))

    if same_shape and all(misses_others(*pair) for pair in pairs[: len(wrong)]):
        return (
            "missing paths: each entry gets only the gradient of the output in its own place, "
            "but it affects others too, as through a sum or a mean"
        )
    rows = np.all([near(e, t.reshape(len(t), -1).sum(1)) for e, t in pairs], axis=0)
    if len(rows) > 1 and rows.any():
        return f"missing sum over the batch: only row {rows.argmax()} of the output contributes"

    def is_one_place(entry: Entry, terms: Array) -> bool:
        """A loop may take a step for each output, or do whole axes in one step."""
        sums = (axes for n in range(terms.ndim) for axes in combinations(range(terms.ndim), n))
        return not entry.claimed or any(near(entry, terms.sum(axes)).any() for axes in sums)

    if sum(bool(e.claimed) for e in wrong) > 1 and all(
        is_one_place(*p) for p in pairs[: len(wrong)]
    ):
        return (
            "overwritten: of an entry's several contributions only one arrives; "
            "use += in a loop, and np.add.at where an index repeats"
        )
    return ""
