import pytest

from stepgrad import NumericalError, Value, constant, nn


def with_grads(*grads):
    values = [Value(1.0, f"p{i}") for i in range(len(grads))]
    for value, grad in zip(values, grads, strict=True):
        value.grad = grad
    return values


def test_a_repeated_parameter_is_updated_once():
    [p] = with_grads(1)
    optimizer = nn.SGD(iter([p, p]), lr=0.25)
    optimizer.step()
    optimizer.zero_grad()
    assert (p.data, p.grad, optimizer.steps) == (0.75, 0, 1)


@pytest.mark.parametrize("kind", [nn.SGD, nn.Adam])
def test_a_step_that_overflows_changes_nothing(kind):
    params = with_grads(1, 1e300)
    optimizer = kind(params, lr=1e10)
    state = list(optimizer.state)
    with pytest.raises(NumericalError, match="'p1'"):
        optimizer.step()
    assert ([p.data for p in params], optimizer.state, optimizer.steps) == ([1, 1], state, 0)


def test_an_interrupt_while_writing_finishes_the_step():
    class Interrupted(nn.SGD):
        first = True

        def _commit(self, numbers, states, step):
            if self.first:
                self.first, self.params[0].data = False, numbers[0]
                raise KeyboardInterrupt
            super()._commit(numbers, states, step)

    params = with_grads(1, 1)
    with pytest.raises(KeyboardInterrupt):
        Interrupted(params, lr=1).step()
    assert [p.data for p in params] == [0, 0]


@pytest.mark.parametrize("optimizer", [nn.SGD([Value(0)], 0.1, 0.9), nn.Adam([Value(0)])])
def test_formulas_take_values_as_well_as_floats(optimizer):
    state = (0.3, 0.2)[: optimizer.state_size]
    data, new = optimizer.update(Value(1), Value(-2), tuple(map(Value, state)), Value(3))
    assert (data.data, tuple(v.data for v in new)) == optimizer.update(1.0, -2.0, state, 3)


@pytest.mark.parametrize(
    ("build", "cause"),
    [
        (lambda: nn.SGD([], 0.1), "no parameters"),
        (lambda: nn.SGD(nn.Neuron(1), 0.1), r"model\.parameters\(\)"),
        (lambda: nn.SGD([1.0], 0.1), "Values"),
        (lambda: nn.SGD([constant(1)], 0.1), "constant"),
        (lambda: nn.SGD([Value(1) * 2], 0.1), "result"),
        (lambda: nn.SGD([Value(1)], float("nan")), "lr"),
        (lambda: nn.Adam([Value(1)], betas=(0.9, 1)), "betas"),
    ],
)
def test_bad_arguments_are_named(build, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        build()


def test_clipping_by_norm_keeps_the_direction_even_of_huge_gradients():
    params = with_grads(3e200, -4e200)
    assert nn.clip_grad_norm(params, 1) == pytest.approx(5e200)
    assert [p.grad for p in params] == pytest.approx([0.6, -0.8])
