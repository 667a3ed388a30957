import numpy as np
import pytest

from stepgrad import NumericalError, dot, nn


def test_rows_are_neurons():
    layer = nn.Layer(3, 2, None)
    layer.W, layer.B = np.array([[1, 2, 3], [4, 5, 6]]), [7, 8]
    outputs = layer([1, 0, -2])
    assert [output.data for output in outputs] == [2, 0]
    dot(outputs, [1, 10]).backward()
    assert layer.B.tolist() == [[7], [8]]
    assert layer.dW.tolist() == [[1, 0, -2], [10, 0, -20]]
    assert layer.dB.tolist() == [[1], [10]]


@pytest.mark.parametrize(
    ("numbers", "error"),
    [
        (np.ones((3, 2)), ValueError),
        (np.ones(6), ValueError),
        ([[1, 2, 3], [4, 5]], ValueError),
        ([[1, 2, 3], [4, 5, "6"]], TypeError),
        ([[1, 2, 3], [4, 5, np.nan]], NumericalError),
    ],
)
def test_a_bad_matrix_changes_nothing(numbers, error):
    layer = nn.Layer(3, 2)
    before = layer.state_dict()
    with pytest.raises(error):
        layer.W = numbers
    assert layer.state_dict() == before


def test_writing_into_the_copy_is_refused():
    with pytest.raises(ValueError, match="read-only"):
        nn.Layer(3, 2).W[0, 0] = 1
