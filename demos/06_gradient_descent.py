# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 6. Gradient descent
#
# One update made the loss a little smaller. *Gradient descent* repeats it: find the gradient, step
# against it, and again. Two choices decide whether that works: how far to step, and where to start.

# %%
import numpy as np

from stepgrad import Lesson, Value, nn, total

lesson = Lesson("06")
SEED = 0

# %% [markdown]
# ## The learning rate
#
# Take one weight, and the cost J = (w − 3)², a bowl with its bottom at w = 3. The gradient is
# 2 (w − 3), so each step multiplies the distance from the bottom by (1 − 2 × rate). A small rate
# creeps. Above 0.5 it overshoots, and above 1 it overshoots by more each time: it *diverges*.


# %%
def bowl(w):
    return (w - 3) ** 2


def descend(cost, rate, steps):
    w = Value(0.0)
    trail = [w.data]
    for _ in range(steps):
        w.grad = 0  # backward() adds to it, so clear the last step's
        cost(w).backward()
        w.data -= rate * w.grad
        trail.append(w.data)
    return np.array(trail)


trails = {rate: descend(bowl, rate, steps=8) for rate in (0.02, 0.3, 1.04)}
panels = lesson.panels("rate 0.02: too small", "rate 0.3: good", "rate 1.04: too large")
ws = np.linspace(-3, 9)
for ax, (rate, trail) in zip(panels, trails.items(), strict=True):
    print(f"rate {rate}: after 8 steps from 0, w = {trail[-1]:.3f}")
    ax.plot(ws, bowl(ws))
    ax.plot(trail, bowl(trail), "o-")
    ax.annotate("start", (0, bowl(0)), xytext=(-32, -10), textcoords="offset points")
    ax.set(xlabel="w", ylabel="J")
lesson.show(ax, "learning_rates")

# %% [markdown]
# Here are the first two updates at rate 0.3, as you would work them on paper. The walkthrough has
# the passes between them too.

# %%
w = nn.parameter(0.0, "w")
walk = nn.explain_training(lambda: bowl(w), nn.SGD([w], lr=0.3), steps=2)
print(*(step for step in walk.steps if step.phase == "update"), walk.steps[-1], sep="\n")
lesson.show(walk, "two_updates")

# %% [markdown]
# ## The same loop trains a network
#
# Only the number of weights changes. This network learns XOR, from lesson 3. One pass over all the
# samples is called an *epoch*.

# %%
X, y = nn.datasets.xor()


def train(network, X, y, rate, epochs=400):
    costs = []
    for _ in range(epochs):
        cost = total(map(nn.mse, network.batch(X), y)) / len(X)  # 1. forward
        network.zero_grad()  # 2. clear the old gradients
        cost.backward()  # 3. backward
        for parameter in network.parameters():  # 4. update
            parameter.data -= rate * parameter.grad
        costs.append(cost.data)
    return costs


def fresh(init=None):
    return nn.MLP(2, [5, 1], "tanh", "sigmoid", seed=SEED, init=init)


costs = {rate: train(fresh(), X, y, rate) for rate in (0.05, 2, 200)}
for rate, curve in costs.items():
    print(f"rate {rate}: the cost goes from {curve[0]:.4f} to {curve[-1]:.4f}")
lesson.show(nn.plot_loss({f"rate {rate}": curve for rate, curve in costs.items()}), "xor")

# %% [markdown]
# The largest rate throws the weights so far that the neurons saturate, and learning stops. There
# is no formula for the best rate: try a few, each about three times the last, and watch the loss.
#
# ## Why weights must not start at zero
#
# Neurons with equal weights compute equal outputs. So they get equal gradients, take equal steps,
# and are equal again, for ever. A layer of them does the work of one neuron. To see that, we use
# sigmoid neurons, and XOR with one sample twice so that the first gradient is not zero by chance.

# %%
X5, y5 = nn.datasets.xor(5)
at_zero = nn.MLP(2, [5, 1], "sigmoid", "sigmoid", init="zeros")
at_random = nn.MLP(2, [5, 1], "sigmoid", "sigmoid", seed=SEED)
print("biases of the random start:", at_random.layers[0].B.ravel())

starts = {"weights start at zero": at_zero, "weights start at random": at_random}
curves = {name: train(network, X5, y5, rate=5, epochs=1000) for name, network in starts.items()}
for name, network in starts.items():
    print(f"{name}: cost {curves[name][-1]:.4f}; hidden weights, a row for each neuron:")
    print(network.layers[0].W.round(3))
lesson.show(nn.plot_loss(curves), "zero_start")
print(nn.diagnose(at_zero, X5))

# %% [markdown]
# The weights did move away from zero, but all rows moved together. Random weights break the tie,
# and that is enough: **the biases may start at zero**, as they did in both networks.
#
# ## Exercise
#
# J = 5 (w − 2)² is a steeper bowl. Which learning rate lands on its bottom in exactly one step? And
# at which rate does w jump back and forth for ever, getting neither nearer nor further?

# %%
perfect_rate = ...
bouncing_rate = ...


# %%
def behave_so(rates):
    lands, bounces = (descend(lambda w: 5 * (w - 2) ** 2, rate, steps=2) for rate in rates)
    assert np.isclose(lands[1], 2), f"The first rate takes w from 0 to {lands[1]:g}."
    assert np.allclose(bounces, [0, 4, 0]), f"With the second rate, w goes {bounces}."


lesson.check([perfect_rate, bouncing_rate], behave_so, "What does one step multiply (w − 2) by?")
