"""A layer's Values, read and written as one NumPy matrix."""

from collections.abc import Callable
from typing import Any

from stepgrad.autograd.graph.matrices import Array
from stepgrad.autograd.machinery.errors import finite_float
from stepgrad.autograd.value import Value


def matrix_of(row_of: Callable[[Any], list[Value]], field: str) -> Any:
    """A layer's property: `field` ("data" or "grad") of the Values that each neuron gives."""

    def read(layer: Any) -> Any:
        import numpy as np

        matrix = np.array(Array.of("", list(map(row_of, layer.neurons)), field).rows)
        matrix.flags.writeable = False  # `layer.W[0, 0] = 1` would change only this copy
        return matrix

    def write(layer: Any, numbers: Any) -> None:
        import numpy as np

        rows, matrix = list(map(row_of, layer.neurons)), np.array(numbers, dtype=object)
        shape = len(rows), len(rows[0])
        is_flat = matrix.shape == (shape[0] * shape[1],) and 1 in shape
        if matrix.shape != shape and not is_flat:
            raise ValueError(
                f"{layer.name} needs shape {shape}, a row for each neuron, not {matrix.shape}"
            )
        checked = list(map(finite_float, matrix.flat))
        for value, number in zip([v for row in rows for v in row], checked, strict=True):
            setattr(value, field, number)

    return property(read, write)
