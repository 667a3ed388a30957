"""`predict`."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.machinery.modes import no_grad, using
from stepgrad.autograd.value import Value
from stepgrad.nn.module import Module, in_mode
from stepgrad.nn.training.engine_choice import (
    Tally,
    check_model_and_engine,
    compiled_or_none,
    scoring,
)
from stepgrad.nn.training.rows import Rows, as_inputs, as_samples

# Independent samples go through in pieces, so a large batch needs no more memory than a small one.
PIECE = 64


def predict(model: Module, X: Any, *, engine: str = "auto") -> NDArray[np.float64]:
    """The outputs in evaluation mode: shape (rows,) for one output, else (rows, outputs)."""
    check_model_and_engine(model, engine)
    inputs = as_inputs(in_fitted_order(model, X))
    return predict_rows(model, inputs, engine)


def predict_rows(
    model: Module, inputs: Rows, engine: str, weight: float = 1
) -> NDArray[np.float64]:
    """A `weight` above 1 makes "auto" compile sooner, for a caller that has loaded LLVM."""
    with in_mode(model, training=False):
        if engine == "eager" or (engine == "auto" and model.couples_samples):
            outputs = np.array(_outputs(model, inputs), dtype=float)
        else:
            outputs = _predict_compiled_if_it_pays(model, inputs, engine, weight)
    return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs


def _predict_compiled_if_it_pays(
    model: Module, inputs: Rows, engine: str, weight: float
) -> NDArray[np.float64]:
    """The first row shows how much work a row is. Its result is kept unless machine code can do
    it again, so a model that counts its calls or draws numbers sees each row once."""
    tried = inputs[: int(engine == "auto")]
    with using(tally := Tally(tried)):
        first = _outputs(model, tried) if len(tried) else []
    kept = first if tally.draws else []

    def build(most_traces: float) -> Callable[[], NDArray[np.float64]]:
        from stepgrad.nn.training.compiled_scoring import compile_prediction  # loads LLVM

        return compile_prediction(model, inputs[len(kept) :], most_traces)

    if compiled := compiled_or_none(engine, lambda: scoring(tally, [inputs], weight), build):
        return np.concatenate([kept, compiled()]) if kept else compiled()
    return np.array(first + _outputs(model, inputs[1:]), dtype=float)


def predict_eagerly(model: Module, inputs: Rows) -> list[Any]:
    """Each row's output, as a float or nested lists of floats."""
    with in_mode(model, training=False):
        return _outputs(model, inputs)


def _outputs(model: Module, inputs: Rows) -> list[Any]:
    with no_grad():
        return [
            _numbers(output)
            for piece in pieces(model, len(inputs))
            for output in model.batch(as_samples(inputs[piece]))
        ]


def _numbers(output: Any) -> Any:
    if isinstance(output, Value):
        return output.data
    return [_numbers(item) for item in output] if np.iterable(output) else output


def pieces(model: Module, count: int) -> Iterator[slice]:
    size = count if model.couples_samples else PIECE
    return (slice(start, min(start + size, count)) for start in range(0, count, size))


def in_fitted_order(model: Module, X: Any) -> Any:
    """A frame of the columns that the model was fitted on, in the order that it knows."""
    names, fitted = tuple(getattr(X, "columns", ())), model.fitted_columns
    shuffled = names != fitted and len(names) == len(fitted) == len({*names} & {*fitted})
    return X[list(fitted)] if shuffled else X
