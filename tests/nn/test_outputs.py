import math

import pytest

from stepgrad import Value, define_op, nn

X, Y = nn.datasets.moons(100)
LOGITS, UNSUITED = nn.binary_cross_entropy_with_logits, "outputs that do not suit the loss"


def ending(activation, outputs=1):
    return nn.MLP(2, [8, outputs], "tanh", activation, seed=0)


def own_softmax(logits):
    return [z.exp() / sum(other.exp() for other in logits) for z in logits]


def own_operation():
    return define_op("squash", lambda x: 1 / (1 + math.exp(-x)), lambda out, x: out * (1 - out))


@pytest.mark.parametrize(
    ("build", "loss", "cause"),
    [
        (lambda: ending("sigmoid"), LOGITS, "sigmoid"),
        (lambda: ending("sigmoid"), lambda z, y: 2 * LOGITS(z, y), "sigmoid"),
        (lambda: ending("sigmoid"), lambda z, y: nn.hinge(z, 2 * y - 1), "sigmoid"),
        (lambda: ending(lambda z: 1 / (1 + (-z).exp())), LOGITS, "sigmoid"),
        (lambda: ending(own_operation()), LOGITS, "sigmoid"),
        (lambda: nn.Sequential(ending(None), "sigmoid", nn.Dropout()), LOGITS, "sigmoid"),
        (lambda: ending("sigmoid", 2), nn.cross_entropy, "sigmoid"),
        (lambda: nn.Sequential(ending(None, 2), nn.softmax), nn.cross_entropy, "softmax"),
        (lambda: nn.Sequential(ending(None, 3), own_softmax), nn.cross_entropy, "softmax"),
        (lambda: ending("relu"), nn.binary_cross_entropy, "ReLU"),
    ],
)
@pytest.mark.parametrize("engine", ["eager", "auto"])
def test_outputs_that_would_stall_are_refused_and_diagnosed(build, loss, cause, engine):
    model = build()
    before, optimizer = model.state_dict(), nn.Adam(model.parameters())
    with pytest.raises(ValueError, match=f"ends in a {cause}"):
        nn.fit(model, X, Y, loss=loss, optimizer=optimizer, epochs=600, engine=engine)
    assert model.state_dict() == before
    (finding,) = nn.diagnose(model, X, Y, loss=loss, samples=20)
    assert finding.kind == UNSUITED
    assert cause in finding.detail


class SoftmaxToPredict(nn.MLP):
    def __call__(self, x):
        return super().__call__(x) if self.training else nn.softmax(super().__call__(x))


@pytest.mark.parametrize(
    ("model", "loss"),
    [
        (ending("sigmoid"), nn.binary_cross_entropy),
        (ending(lambda z: 10 * z.sigmoid() - 5), LOGITS),
        (ending(lambda z: z / (1 + (-z).exp())), LOGITS),
        (ending(lambda z: z / 2, 2), nn.cross_entropy),
        (ending(None, 2), lambda z, y: nn.cross_entropy([p.log() for p in nn.softmax(z)], y)),
        (SoftmaxToPredict(2, [4, 2], seed=0), nn.cross_entropy),
    ],
)
def test_right_programs_train(model, loss):
    optimizer, rows = nn.Adam(model.parameters(), 0.02), (X[::5], Y[::5])
    history = nn.fit(model, *rows, loss=loss, optimizer=optimizer, epochs=5, validation=rows)
    assert history.loss[-1] < history.loss[0]


def test_a_loss_refuses_in_a_loop_of_ones_own_unless_it_is_meant():
    p = Value(0).sigmoid()
    with pytest.raises(ValueError, match="or use binary_cross_entropy"):
        LOGITS(p, 1)
    assert LOGITS(1 * p, 1).data == pytest.approx(math.log1p(math.exp(-0.5)))


@pytest.mark.parametrize(
    ("activation", "loss"),
    [
        ("tanh", LOGITS),
        ("relu", LOGITS),
        (None, nn.binary_cross_entropy),
        ("tanh", nn.binary_cross_entropy),
    ],
)
def test_diagnose_names_other_unsuitable_outputs(activation, loss):
    assert UNSUITED in nn.diagnose(ending(activation), X, Y, loss=loss, samples=20).kinds


def stack(*between):
    return nn.Sequential(nn.Layer(2, 4, None, seed=0), *between, nn.Layer(4, 1, None, seed=1))


@pytest.mark.parametrize(
    ("model", "collapses"),
    [
        (nn.MLP(2, [8, 8, 8, 1], None, seed=0), True),
        (nn.MLP(2, [4, 1], "linear", "sigmoid", seed=0), True),
        (stack(nn.BatchNorm(4), nn.Dropout(seed=0), nn.Residual(nn.Layer(4, 4, None))), True),
        (nn.MLP(2, [1], seed=0), False),
        (nn.Sequential(nn.Layer(2, 1, None), "sigmoid"), False),
        (stack("sin"), False),
        (stack("relu", nn.Layer(4, 4, None)), False),
        (stack(lambda zs: [z * z for z in zs]), False),
        (stack(lambda zs: [max(z, 0) for z in zs]), False),
        (stack(lambda zs: [z if z.data > 0 else 0.1 * z for z in zs]), False),
    ],
)
def test_diagnose_sees_layers_that_collapse_into_one(model, collapses):
    assert ("no activations" in nn.diagnose(model, X, samples=20).kinds) == collapses
