# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 9. The remedies, side by side
#
# Each experiment trains a network that fails, and the same network with one remedy. The data, the
# optimiser and the learning rate stay the same, so the remedy is what makes the difference.

# %%
import random

import numpy as np

from stepgrad import Lesson, NumericalError, Value, explain, grad, nn

lesson = Lesson("09")
SEED = 0

X, y = nn.datasets.moons(96, seed=SEED)
loss = nn.binary_cross_entropy_with_logits  # 0.693 is a coin toss


def train(model, rate, X=X, y=y, loss=loss, optimizer=nn.SGD, epochs=100, **options):
    """The history, or None if the numbers grew past what a float can hold."""
    options |= {"loss": loss, "optimizer": optimizer(model.parameters(), rate), "seed": SEED}
    try:
        return nn.fit(model, X, y, epochs=epochs, batch_size=16, **options)
    except NumericalError:
        return None


def report(histories):
    for name, history in histories.items():
        print(f"{name:>24}: {history.summary() if history else 'overflowed'}")


# %% [markdown]
# ## Initialisation
#
# A neuron adds up n inputs, so its sum grows like √n times the size of its weights, and ReLU then
# zeroes half of the sums. Weights of size √(2/n) cancel both effects, and each layer passes signals
# and gradients on at the size that it got them. That is *He initialisation*, the default for ReLU.
# For tanh, *Xavier initialisation* plays the same part.

# %%
inits = {"too small": nn.normal(0.1), "too large": nn.normal(2), "He": "he"}
models = {name: nn.MLP(2, [12] * 6 + [1], seed=SEED, init=init) for name, init in inits.items()}
left, right = lesson.panels("gradients at the start", "training")
nn.plot_gradients(models, X, y, loss=loss, samples=32, ax=left)

by_init = {name: train(model, 0.03) for name, model in models.items()}
report(by_init)
curves = {name if run else f"{name}: overflowed": run or [] for name, run in by_init.items()}
nn.plot_loss(curves, ax=right)
right.set(yscale="linear", ylim=(0, 1))
lesson.show(right, "initialisation")

# %% [markdown]
# ## Against exploding: clipping
#
# A huge gradient makes a huge step, which lands where the gradient is larger still. *Clipping*
# keeps the gradient's direction and cuts its length down to a limit. These networks fit a sine
# wave, from weights that are too large. Without clipping, the loss blows up, or the huge steps
# kill the ReLUs and leave it near 0.5, which is what a flat line scores. With clipping the fit is
# still rough: it keeps training alive, but does not turn a bad start into a good one.

# %%
wave = nn.datasets.sine(48, seed=SEED)
by_clipping = {}
for name, limit in {"no clipping": None, "clipped to length 1": 1}.items():
    model = nn.MLP(1, [16, 16, 1], seed=SEED, init=nn.normal(1.5))
    by_clipping[name] = train(model, 0.01, *wave, loss=nn.mse, epochs=1000, clip_norm=limit)
report(by_clipping)
(ax,) = lesson.panels("with clipping")
lesson.show(nn.plot_fit(model, *wave, ax=ax), "clipping")

# %% [markdown]
# ## Against exploding: regularisation
#
# Gradients are products of weights, so keeping the weights small keeps the gradients small. *L2
# regularisation* adds a little of Σ w² to the loss, which pulls every weight towards zero. It has a
# second, better known effect: with few and noisy samples, it stops the network from overfitting.

# %%
few, unseen = nn.datasets.moons(64, 0.35, seed=SEED), nn.datasets.moons(200, 0.35, seed=SEED + 100)
by_penalty, weight_size, gradient_size = {}, {}, {}
penalties = {"no penalty": 0, "L2 penalty": 0.003}
for (name, l2), ax in zip(penalties.items(), lesson.panels(*penalties), strict=True):
    model = nn.MLP(2, [12, 12, 1], seed=SEED)
    run = train(model, 0.02, *few, optimizer=nn.Adam, epochs=300, l2=l2, validation=unseen)
    by_penalty[name], weights = run, model.parameters()
    weight_size[name] = np.linalg.norm([w.data for w in weights])
    grads = [grad(loss(model(x), target), weights) for x, target in zip(*unseen, strict=True)]
    gradient_size[name] = np.linalg.norm(grads, axis=1).max()
    print(f"{name}: the weights have length {weight_size[name]:.1f}; ", end="")
    print(f"the longest gradient on a new sample, {gradient_size[name]:.0f}")
    nn.plot_boundary(model, *few, threshold=0, ax=ax)
report(by_penalty)
lesson.show(ax, "regularisation")

# %% [markdown]
# ## Against vanishing: batch normalisation and residual connections
#
# *Batch normalisation* shifts and scales each neuron's z to a mean of 0 and a variance of 1 across
# the batch. Then it multiplies by a learned γ and adds a learned β, so that the network can still
# choose another size. Whatever a layer shrinks is scaled up again, and the gradient with it.

# %%
norm = nn.BatchNorm(1)
normalised = np.array([row[0].data for row in norm.batch([[101], [102], [104], [109]])])
norm.gamma[0].data, norm.beta[0].data = 2, 5
rescaled = np.array([row[0].data for row in norm.batch([[101], [102], [104], [109]])])
for name, numbers in ("γ = 1, β = 0", normalised), ("γ = 2, β = 5", rescaled):
    print(f"{name}: {numbers.round(2)}, mean {numbers.mean():z.2f}, variance {numbers.var():.2f}")

# %% [markdown]
# A *residual connection* computes x + f(x) in place of f(x). Its derivative is 1 + f′(x): however
# small f′ is, the 1 is a path along which the gradient passes whole. Both remedies go to work here
# on six sigmoid layers.

# %%
blocks = {
    "plain": lambda: nn.Layer(6, 6, "sigmoid"),
    "batch normalisation": lambda: nn.Sequential(nn.Layer(6, 6, None), nn.BatchNorm(6), "sigmoid"),
    "residual": lambda: nn.Residual(nn.Layer(6, 6, "sigmoid")),
}


def stack(block):
    random.seed(SEED)  # the same starting weights each time
    return nn.Sequential(nn.Layer(2, 6, None), *(block() for _ in range(6)), nn.Layer(6, 1, None))


def first_gradient(model):
    """The length of the gradient of the first layer's weights."""
    cost = sum(map(loss, model.batch(X[:32]), y[:32])) / 32
    return np.linalg.norm(grad(cost, model[0].parameters()))


stacks = {name: stack(block) for name, block in blocks.items()}
arriving = {name: first_gradient(model) for name, model in stacks.items()}
print("the first layer's gradient:", ", ".join(f"{k} {size:.1g}" for k, size in arriving.items()))
by_block = {name: train(model, 0.05) for name, model in stacks.items()}
report(by_block)
lesson.show(nn.plot_loss(by_block, log=False), "normalisation_and_residual")

# %% [markdown]
# ## Against vanishing: LSTM gates
#
# A *recurrent* network reads a sequence with one cell, again and again: h := tanh(W [x, h] + b).
# Every step uses the same W, so its gradient is a sum with a term for each. Here are four steps.

# %%
last = nn.Recurrent(nn.RNNCell(1, 2, seed=SEED))([[0.5], [-1], [2], [0.3]])
through_time = explain(nn.mse(last, [1, 0]))
lesson.show(through_time, "through_time")

# %% [markdown]
# Fifty steps are fifty layers, and the gradient fades on its way back to the first.
#
# An *LSTM* cell adds a memory c, which it only scales and adds to: c := f × c + i × new. The
# *gates* f and i are sigmoid neurons. From one c to the next, the direct path has the
# derivative f. While the forget gate f is near 1, the gradient lasts, so we start its bias high.
#
# The task: the first step shows −1 or 1, then come 49 steps of noise. Which was it?

# %%
STEPS = 50


def sequences(count, seed):
    labels = np.arange(count) % 2
    signal, noise = (
        np.zeros((count, STEPS)),
        np.random.default_rng(seed).normal(size=(count, STEPS)),
    )
    signal[:, 0] = 2 * labels - 1
    return np.dstack([signal, noise]), labels


def reader(kind):
    cell = kind(2, 4)
    if kind is nn.LSTMCell:
        cell.gates["forget"].B = [4] * 4
    return nn.Sequential(nn.Recurrent(cell), nn.Layer(4, 1, None))


def sensitivity(model, sequence):
    """How much the output depends on the signal at each step."""
    steps = [[Value(signal), noise] for signal, noise in sequence]
    return np.abs(grad(model(steps)[0], [signal for signal, _ in steps]))


seen, (X_new, y_new) = sequences(128, SEED), sequences(100, SEED + 100)
ax = lesson.axes("step (gradients flow from right to left)", "gradient before training")
reach, scores = {}, {}
for name, kind in {"plain cell": nn.RNNCell, "LSTM": nn.LSTMCell}.items():
    random.seed(SEED)
    readers = [reader(kind) for _ in range(5)]  # luck plays a part, so take five starts
    reach[name] = np.median([sensitivity(model, X_new[0]) for model in readers], axis=0)
    ax.semilogy(range(1, STEPS + 1), reach[name], label=name)
    for model in readers:
        train(model, 0.02, *seen, optimizer=nn.Adam, epochs=60, clip_norm=1)
    scores[name] = [np.mean((nn.predict(model, X_new) > 0) == y_new) for model in readers]
    print(f"{name}: gradient at step 1 {reach[name][0]:.0e}; accuracy of five starts:", end=" ")
    print(*(f"{score:.0%}" for score in scores[name]))
lesson.show(ax, "lstm")

# %% [markdown]
# The plain cell sometimes gets lucky, and the LSTM sometimes does not. Never judge a method by one
# run.
#
# ## Exercise
#
# Write clipping yourself. If the list of gradients is longer than `limit`, as a vector, scale it to
# that length. Otherwise return it as it is.


# %%
def clip(grads, limit):
    raise NotImplementedError


# %%
def clips(clip):
    assert np.allclose(clip([3, -4], 1), [0.6, -0.8]), "[3, -4] must keep its direction."
    assert np.allclose(clip([1, 2, -2], 1.5), [0.5, 1, -1]), "It must work for any limit."
    assert np.allclose(clip([3, -4], 10), [3, -4]), "A short gradient must stay as it is."
    assert np.allclose(clip([0, 0], 1), [0, 0]), "A gradient of zero must stay zero."


lesson.check(clip, clips, "The length is the square root of the sum of squares.")
