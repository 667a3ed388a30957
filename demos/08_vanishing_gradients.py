# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 8. When gradients fail
#
# Backpropagation gives the right gradient at any depth. But the right gradient can be too small to
# move a weight, or too large to step along. This lesson shows four such failures; the next one is
# about remedies.

# %%
import numpy as np

from stepgrad import Lesson, Value, grad, nn, relu, sigmoid, tanh

lesson = Lesson("08")
SEED = 0

X, y = nn.datasets.moons(40, seed=SEED)
loss = nn.binary_cross_entropy_with_logits

# %% [markdown]
# ## Vanishing and exploding
#
# Take a chain of neurons, each a = g(w × the one before). On the way back, each multiplies the
# gradient by **w × g′(z)**. Ten factors of 0.25 make a millionth, and ten of 2 make a thousand.
# The sigmoid's slope is never more than 0.25. ReLU's is 1, but its weights still count.


# %%
def chain(g, w, depth=10):
    """The gradient that reaches the input, and each link's factor w × g'(z)."""
    a = start = Value(0.5)
    factors = []
    for _ in range(depth):
        a = g(w * a)
        factors.append(w * a.local_grads[0])
    return grad(a, [start])[0], factors


for g, w in (sigmoid, 1), (relu, 0.5), (relu, 2):
    arrives, factors = chain(g, w)
    print(f"{g.name}, w = {w}: factors up to {max(factors):.3g}, ", end="")
    print(f"whose product is {np.prod(factors):.3g}; the gradient is {arrives:.3g}")

# %% [markdown]
# Wide layers behave alike. Here are four networks of twelve layers, before any training. Read the
# plot from right to left, the way the gradient travels, and mind the scale: it is logarithmic.

# %%
sizes = [12] * 11 + [1]
deep = {
    "sigmoid": nn.MLP(2, sizes, "sigmoid", seed=SEED),
    "ReLU, small weights": nn.MLP(2, sizes, "relu", seed=SEED, init=nn.normal(0.05)),
    "ReLU, large weights": nn.MLP(2, sizes, "relu", seed=SEED, init=nn.normal(2)),
    "ReLU, default weights": nn.MLP(2, sizes, "relu", seed=SEED),
}
lesson.show(nn.plot_gradients(deep, X, y, loss=loss), "depth")
diagnoses = {name: nn.diagnose(model, X, y, loss=loss) for name, model in deep.items()}
for name, diagnosis in diagnoses.items():
    print(f"--- {name}\n{diagnosis}")

# %% [markdown]
# ## Sigmoid: all gradients of one sign
#
# A weight's gradient is delta × its input, and a neuron has one delta for all its weights. Sigmoid
# outputs are all positive. So on one sample, the weights of a neuron after a sigmoid layer must all
# rise or all fall. To raise one and lower another, training has to zigzag. tanh has outputs of both
# signs, and so is free of this. Each group below is one neuron's weight gradients.

# %%
signs = {}
for activation in "sigmoid", "tanh":
    model = nn.MLP(2, [12, 4, 1], activation, seed=SEED)
    loss(model(X[0]), y[0]).backward()
    signs[activation] = ["".join(np.where(row > 0, "+", "-")) for row in model.layers[1].dW]
    print(f"after {activation:8}", *signs[activation])

# %% [markdown]
# ## tanh still saturates
#
# Large weights or large inputs push tanh out to ±1, where it is flat and lets no gradient through.
# This is why inputs should be scaled to a size of about 1. In the right half of the picture, nearly
# every output of layer 1 is at one end or the other.

# %%
print(
    "the slope of tanh at 0, 3 and 10:",
    *(f"{tanh(Value(z)).local_grads[0]:.2g}" for z in (0, 3, 10)),
)
model = nn.MLP(2, [12, 12, 12, 1], "tanh", seed=SEED)
left, right = lesson.panels("inputs of size 1", "the same inputs × 100")
nn.plot_activations(model, X, ax=left)
nn.plot_activations(model, 100 * X, ax=right)
lesson.show(right, "saturation")
saturated = nn.diagnose(model, 100 * X, y, loss=loss)
print(saturated)

# %% [markdown]
# ## Dead ReLUs
#
# At any time about half of a ReLU layer's outputs are exactly zero. That *sparsity* is harmless,
# as long as each neuron is on for some samples.

# %%
outputs = nn.predict(nn.Layer(2, 100, "relu", seed=SEED), X)
sparsity = np.mean(outputs == 0)
print(f"{sparsity:.0%} of the outputs are exactly zero")

# %% [markdown]
# A neuron whose z is negative for *every* sample is another matter. Its slope is always 0, so its
# weights get no gradient, so it stays as it is: it is *dead*. One step that is too large can do
# that. Here we do it on purpose to a whole layer, with a bias of −6.
#
# Three relatives of ReLU keep a slope on the left. Leaky ReLU has 0.01, PReLU learns its slope,
# and ELU curves smoothly towards −1. Their gradients are small, but Adam scales small gradients up.
# It can do nothing with zero.

# %%
rectifiers = {"ReLU": "relu", "leaky ReLU": "leaky_relu", "PReLU": nn.PReLU(), "ELU": "elu"}
largest, histories = {}, {}
for name, activation in rectifiers.items():
    model = nn.MLP(2, [8, 1], activation, seed=SEED)
    hidden = model.layers[0]
    hidden.W, hidden.B = hidden.W.clip(-1, 1), [-6] * 8  # z < 0 for all of these samples
    sum(map(loss, model.batch(X), y)).backward()
    largest[name] = np.abs(hidden.dW).max()
    optimizer = nn.Adam(model.parameters(), 0.05)
    histories[name] = nn.fit(model, X, y, loss=loss, optimizer=optimizer, epochs=500)
    print(f"{name:11} largest gradient {largest[name]:<8.2g} final {histories[name].summary()}")
lesson.show(nn.plot_loss(histories, log=False), "dead_relu")

# %% [markdown]
# A loss of 0.693, which is log 2, is what a coin toss scores. Remember that number: with two
# classes, it is the mark of a network that has learned nothing.
#
# ## Exercise
#
# A chain of sigmoid neurons has the weight 2 on every link. Even in the best case, with every
# neuron at its steepest, the gradient shrinks. What is the smallest number of links that is sure
# to shrink it to less than a millionth?

# %%
links = ...


# %%
def is_the_smallest(links):
    def best_case(depth):  # this shifted sigmoid keeps every z at 0, where it is steepest
        a = start = Value(0.0)
        for _ in range(depth):
            a = sigmoid(2 * a) - 0.5
        return grad(a, [start])[0]

    assert best_case(links) < 1e-6, f"{links} links can leave {best_case(links):.2g}."
    assert best_case(links - 1) >= 1e-6, "Fewer will do."


lesson.check(links, is_the_smallest, "What is the largest that w × g′(z) can be?")
