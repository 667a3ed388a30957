import operator

import numpy as np
import pytest
from nn_models import REFERENCE, reference_model

from stepgrad import NumericalError, Value, constant, nn, total
from stepgrad.autograd.machinery.modes import Mode, using
from stepgrad.nn.samples import map_each


def test_dropout_masks_values_and_gradients_alike():
    x = [Value(3.0) for _ in range(2000)]
    dropout = nn.Dropout(0.25, seed=0)
    out = dropout(x)
    total(out).backward()
    assert {(y.data, v.grad) for y, v in zip(out, x, strict=True)} == {(0, 0), (4, 4 / 3)}
    assert np.mean([y.data == 0 for y in out]) == pytest.approx(0.25, abs=0.03)
    assert [y.data for y in dropout(x)] != [y.data for y in out]
    assert dropout.eval()(x) == x


def test_batchnorm_needs_a_batch_only_in_training():
    model = nn.Sequential(nn.Residual(nn.BatchNorm(1)))
    assert model.couples_samples
    with pytest.raises(ValueError, match=r"model\.eval\(\)"):
        model([1.0])
    assert [row[0].data for row in model.batch([[1], [3]])] == pytest.approx([0, 4], abs=1e-4)
    assert not model.eval().couples_samples
    assert model([0.2])[0].data == pytest.approx(0.2)  # the running mean has moved to 0.2


def test_a_subclass_of_sequential_is_not_bypassed():
    class Doubled(nn.Sequential):
        def __call__(self, x):
            return [2 * value for value in super().__call__(x)]

    assert Doubled("relu").batch([[1.0]])[0][0].data == 2
    with pytest.raises(ValueError, match="batch"):
        Doubled(nn.BatchNorm(1)).batch([[1.0], [2.0]])


def test_sequential_takes_activations_and_functions():
    model = nn.Sequential(Value.relu, total, nn.Elementwise(lambda v: v * v))
    assert model([-1, 1, 2])[0].data == 9
    with pytest.raises(TypeError, match="one by one"):
        nn.Sequential([nn.Layer(1, 1)])


def test_residual_needs_equal_sizes():
    with pytest.raises(ValueError, match="3 outputs to 2 inputs"):
        nn.Residual(nn.Layer(2, 3))([1, 2])


@pytest.mark.parametrize("token", [-1, 3, 0.5])
def test_embedding_refuses_unknown_tokens(token):
    with pytest.raises(ValueError, match="from 0 to 2"):
        nn.Embedding(3, 2)(token)


@pytest.mark.parametrize("logit", [1000.0, -1000.0])
@pytest.mark.parametrize("label", [0, 1])
def test_losses_at_extreme_logits(logit, label):
    wrong = (logit > 0) != label
    for loss_of, size in [
        (lambda z: nn.binary_cross_entropy_with_logits(z, label), 1000),
        (lambda z: nn.cross_entropy([0, z], label), 1000),
        (lambda z: nn.binary_cross_entropy(z.sigmoid(), label), 100),
        (lambda z: nn.binary_cross_entropy(nn.softmax([0, z])[1], label), 100),
    ]:
        z = Value(logit)
        loss = loss_of(z)
        loss.backward()
        assert loss.data == size * wrong
        assert z.grad == (logit / 1000 * wrong if size == 1000 else 0)


@pytest.mark.parametrize("p", [-0.1, 1.1])
@pytest.mark.parametrize("label", [0, 1])
def test_binary_cross_entropy_needs_a_probability(p, label):
    with pytest.raises(NumericalError, match="sigmoid"):
        nn.binary_cross_entropy(Value(p), label)


def test_losses_check_lengths():
    with pytest.raises(ValueError, match=r"has 2 .* has 1"):
        nn.mse([Value(1), Value(2)], 1)
    assert nn.mse([Value(1)], 3).data == nn.mse(Value(1), np.array([3])).data == 4


class Unreadable(Mode):
    """Fails on anything that would tie a trace to one sample's numbers."""

    class Comparison:
        def __init__(self, truth):
            self.truth = truth

        def __and__(self, other):
            return type(self)(operator.and_(self.truth, other.truth))

        def select_branch(self, a, b):
            return self.truth.select_branch(a, b)

        def __bool__(self):
            raise AssertionError("branched on a Value")

    def read(self, value):
        raise AssertionError("read .data")

    def compare(self, test, a, b):
        return self.Comparison(super().compare(test, a, b))

    def uniform(self, generator):
        return constant(generator.random())


@pytest.mark.parametrize("name", REFERENCE)
def test_parts_never_look_at_their_numbers(name):
    case, model = REFERENCE[name], nn.Sequential(reference_model(name), nn.Dropout(1e-12))
    X, y = map_each(Value.detach, case["X"]), map_each(Value.detach, case["y"])
    loss = getattr(nn, case["loss"])
    with using(Unreadable()):
        blind = total(map(loss, model.batch(X), y))
    assert blind.data == pytest.approx(total(map(loss, case["outputs"], case["y"])).data)
