# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 2. Inside one neuron
#
# A neuron does two things. It multiplies each input by a *weight* and adds a *bias*, which gives
# the weighted sum z. Then it bends z with an *activation* g, which gives its output a:
#
#     z = w1·x1 + w2·x2 + b          a = g(z)
#
# The inputs are given. The weights and the bias are the *parameters*, which training may change.

# %%
import math

import numpy as np

from stepgrad import Lesson, Value, explain, grad, leaky_relu, nn, relu, sigmoid, tanh

lesson = Lesson("02")

# %% [markdown]
# ## Forward
#
# This neuron's activation is the sigmoid, 1 / (1 + exp(−z)), which squashes z to between 0 and 1.
# The numbers are those of an example in Stanford's CS231n course.

# %%
neuron = nn.Neuron(2, "sigmoid")
neuron.w[0].data, neuron.w[1].data, neuron.b.data = 2, -3, -3
neuron.w[0].label, neuron.w[1].label = "w1", "w2"
x = [Value(-1, "x1"), Value(-2, "x2")]

a = neuron(x)
z = 2 * -1 + -3 * -2 + -3
print(f"z = {z}; a by hand {1 / (1 + math.exp(-z)):.6f}, by the neuron {a.data:.6f}")
lesson.show(nn.figures.neuron(neuron, x), "inside")

# %% [markdown]
# ## Backward
#
# The sigmoid's slope is a(1 − a). Every path from a to a parameter or an input passes through z,
# so work out da/dz once and use it five times:
#
# - a weight's gradient is da/dz times *its input*;
# - an input's gradient is da/dz times *its weight*;
# - the bias gets da/dz itself.

# %%
for value in *neuron.parameters(), *x:
    value.grad = 0  # backward() adds, and you may run this cell again
a.backward()
dz = a.data * (1 - a.data)
for weight, source in zip(neuron.w, x, strict=True):
    print(f"{weight.label:>2}: by hand {dz * source.data:+.6f}, by backward() {weight.grad:+.6f}")
    print(f"{source.label:>2}: by hand {dz * weight.data:+.6f}, by backward() {source.grad:+.6f}")
print(f" b: by hand {dz:+.6f}, by backward() {neuron.b.grad:+.6f}")

# %% [markdown]
# A book does not stop at every + and ×. Give z and a their names, and the steps go from name to
# name, with one local derivative each.

# %%
a.label, a.inputs[0].label = "a", "z"
lesson.show(explain(a, detail="named"), "gradients")

# %% [markdown]
# ## Four activations
#
# All that flows back through a neuron is multiplied by the slope g′(z). So the derivative's curve
# matters as much as the function's.

# %%
lesson.show(nn.figures.activations(), "activations")


def slope(activation, z):
    z = Value(z)
    return grad(activation(z), [z])[0]


steepest = {}
print(f"{'slope of':12}{'at -6':>9}{'at 0.5':>9}{'at 6':>9}{'steepest':>10}")
for name, g in {"sigmoid": sigmoid, "tanh": tanh, "ReLU": relu, "leaky ReLU": leaky_relu}.items():
    steepest[name] = max(slope(g, z) for z in np.linspace(-6, 6, 241))
    slopes = "".join(f"{slope(g, z):9.5f}" for z in (-6, 0.5, 6))
    print(f"{name:12}{slopes}{steepest[name]:10.2f}")

# %% [markdown]
# - **Sigmoid** is never steeper than 0.25, so it passes on at most a quarter of a gradient. Far
#   from zero it is flat, or *saturated*, and passes on almost none.
# - **tanh** is centred on zero and four times as steep there, but it saturates too.
# - **ReLU**, max(0, z), is a switch: it passes on the whole gradient or nothing.
# - **Leaky ReLU** keeps a slope of 0.01 on the left, so it is never quite off.
#
# Lesson 8 shows what these slopes do to a deep network.
#
# ## Exercise
#
# A **tanh** neuron has the weights 0.5 and −1 and the bias 0.25. Its inputs are 3 and 1. Work out
# the gradients of its output by the two weights and the bias, with `math.tanh` as your calculator.

# %%
da_dw1 = ...
da_dw2 = ...
da_db = ...

# %%
weighted = Value(0.5, "w1") * 3 + Value(-1, "w2") * 1 + Value(0.25, "b")
activated = tanh(weighted)
weighted.label, activated.label = "z", "a"
answers = {"da/dw1": da_dw1, "da/dw2": da_dw2, "da/db": da_db}
lesson.check(answers, activated, "Find z, then a. The slope of tanh is 1 − a².")
