import pickle
from functools import partial

import course_layers
import numpy as np
import pytest
from example_layers import LAYERS, affine, affine_backward, relu, relu_backward

from stepgrad import GradientMismatch, Inconclusive, check_backward

BUGS = [(name, bug) for name, layer in LAYERS.items() for bug in layer[3]]


def in_float32(forward):
    def cast(x):
        return x.astype(np.float32) if getattr(x, "dtype", None) == np.float64 else x

    return lambda *arrays: forward(*map(cast, arrays))


def failure(*arguments):
    with pytest.raises(GradientMismatch) as caught:
        check_backward(*arguments)
    assert caught.type is GradientMismatch
    return caught.value


@pytest.mark.parametrize("name", LAYERS)
def test_right_layers_pass(name):
    forward, backward, arrays, _ = LAYERS[name]
    report = check_backward(forward, backward, *arrays)
    assert report.judged > 10 * report.skipped
    assert check_backward(in_float32(forward), in_float32(backward), *arrays, seed=1).judged > 20


@pytest.mark.parametrize(("name", "bug"), BUGS)
def test_bugs_are_named_and_caught_in_float32_too(name, bug):
    forward, backward, arrays, words = LAYERS[name]
    assert words[bug] in failure(forward, partial(backward, bug=bug), *arrays).mistake
    failure(in_float32(forward), partial(backward, bug=bug), *arrays)


def test_shapes_lists_whole_numbers_and_float32_serve_as_arrays():
    assert check_backward(affine, affine_backward, (2, 3), (3, 2), (2,)).judged == 3 * 14
    assert check_backward(affine, affine_backward, [[1, 2]], [[3], [4]], [0]).judged == 3 * 5
    x = np.float32([0.1, -0.7, 2.3])
    assert check_backward(relu, relu_backward, x).judged == 9
    assert "1.001 times" in failure(np.sin, lambda dout, x: 1.001 * dout * np.cos(x), x).mistake


@pytest.mark.parametrize("for_labels", [(), (None,), (np.zeros(5),)])
def test_labels_take_no_gradient(for_labels):
    forward, backward, arrays, _ = LAYERS["softmax_loss"]
    report = check_backward(forward, lambda *args: (backward(*args), *for_labels), *arrays)
    assert repr(report) == "softmax_loss: 45 first derivatives agree; y takes no gradient"


def test_a_forward_may_return_a_cache():
    def forward(x, w):
        return x @ w, (x, w)

    def backward(dout, cache):
        return dout @ cache[1].T, cache[0].T @ dout

    assert check_backward(forward, backward, (2, 3), (3, 1)).judged == 27


def test_a_gradient_that_is_zero_everywhere_passes():
    def forward(x, b):
        return (x + b) - (x + b).mean(0)

    def backward(dout, x, b):
        return dout - dout.mean(0), (dout - dout.mean(0)).sum(0)

    assert check_backward(forward, backward, (4, 2), (2,)).skipped == 0


def test_one_wrong_entry_among_thousands_is_found():
    def backward(dout, x):
        dout[37, 11] = 0
        return dout

    assert failure(np.positive, backward, (60, 50)).index == (37, 11)


def test_an_example_of_ones_does_not_hide_the_other_side_of_a_relu():
    failure(relu, lambda dout, x: dout, np.ones((2, 3)))


def test_a_single_gradient_goes_to_the_array_of_its_shape():
    report = check_backward(lambda x, w: x @ w, lambda dout, x, w: x.T @ dout, (3, 2), (2, 4))
    assert report.notes == ("x takes no gradient",)


def test_the_failure_says_where_and_can_be_pickled():
    error = failure(np.square, lambda dout, x: -2 * x * dout, np.array([0.0, 3.0]))
    assert (error.position, error.index, error.mistake) == (0, (1,), "sign flipped")
    assert error.numerical == pytest.approx(6 * error.upstream[1]) == -error.claimed
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_arrays_and_the_random_state_are_left_alone():
    def forward(x):
        x *= 2
        return x

    x = np.ones(3)
    np.random.seed(5)
    check_backward(forward, lambda dout, x: 2 * dout, x)
    assert x.tolist() == [1, 1, 1] and np.random.rand() == np.random.RandomState(5).rand()


def test_what_cannot_be_checked_does_not_pass():
    noise = np.random.default_rng(0)
    with pytest.raises(Inconclusive, match="different values"):
        check_backward(lambda x: x * noise.random(3), lambda dout, x: dout, (3,))
    with pytest.raises(ValueError, match="NaN or inf"):
        check_backward(np.log, lambda dout, x: dout / x, np.array([-1.0]))
    with pytest.raises(TypeError, match="shapes"):
        check_backward(relu, relu_backward)
    assert "return is missing" in failure(relu, lambda dout, x: None, (3,)).mistake
    forgetful = failure(affine, lambda *args: affine_backward(*args)[:2], (2, 3), (3, 2), (2,))
    assert "wrong number" in forgetful.mistake


@pytest.mark.slow
def test_layers_from_courses():
    for forward, backward, arrays in course_layers.RIGHT:
        check_backward(forward, backward, *arrays)
    said = [(failure(f, b, *arrays).mistake, words) for f, b, arrays, words in course_layers.WRONG]
    missed = [found for found, words in said if words not in found]
    assert len(missed) <= 4 and all(found.startswith("none of") for found in missed)
