# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 3. Why layers need activations
#
# A *layer* is several neurons that see the same inputs. A *network* feeds each layer's outputs to
# the next. The last layer gives the prediction, and those before it are called *hidden*.

# %%
import numpy as np

from stepgrad import Lesson, nn

lesson = Lesson("03")
SEED = 0  # it fixes the random numbers; try another

# MLP is "multilayer perceptron". It takes the number of inputs, then each layer's size.
lesson.show(nn.figures.network(nn.MLP(3, [5, 4, 1])), "network")
lesson.show(nn.figures.network(nn.MLP(4, [5, 3, 2])), "network_of_4_inputs")

# %% [markdown]
# ## Without activations, layers collapse into one
#
# Write a layer's weights as a matrix W with a row for each neuron, and its biases as a column B.
# The matrix product W X (`W @ X` in Python) is then every neuron's weighted sum at once. Two layers
# without activations compute
#
#     W2 (W1 X + B1) + B2  =  (W2 W1) X + (W2 B1 + B2)
#
# which is *one* layer, with the weights W2 W1 and the biases W2 B1 + B2. Let us build that layer.

# %%
rng = np.random.default_rng(SEED)
two_layers = nn.MLP(3, [3, 3], activation=None, seed=SEED)
first, second = two_layers.layers
first.B, second.B = rng.normal(size=(2, 3))  # they start at zero, which would prove less

one_layer = nn.Layer(3, 3, activation=None)
one_layer.W = second.W @ first.W
one_layer.B = second.W @ first.B + second.B

samples = rng.normal(size=(20, 3))


def difference():
    return np.abs(nn.predict(two_layers, samples) - nn.predict(one_layer, samples)).max()


collapsed = difference()
print(f"two layers against one: they differ by at most {collapsed:.1e}, which is rounding")

# %% [markdown]
# Mind the order. The layer that acts first stands next to X, on the *right*. Tutorials sometimes
# print W1 W2, which is another matrix altogether. And with tanh between the layers, the algebra
# above no longer holds.

# %%
one_layer.W = first.W @ second.W
wrong_order = difference()
print(f"with W1 W2 in place of W2 W1, they differ by {wrong_order:.2f}")

one_layer.W = second.W @ first.W
first.activation = "tanh"
with_tanh = difference()
first.activation = None  # as it was, for the cells above
print(f"with tanh between the layers, they differ by {with_tanh:.2f}")

# %% [markdown]
# ## What that costs
#
# One layer can only cut the plane with a straight line, and so can any stack of layers without
# activations. No line separates a ring from the ring around it. Below, two networks of one size
# try. Take `fit` on trust for now: it adjusts the weights, and lessons 6 and 7 show how.

# %%
X, y = nn.datasets.circles(120, seed=SEED)
accuracy = {}
for activation, ax in zip([None, "tanh"], lesson.panels("no activation", "tanh"), strict=True):
    model = nn.MLP(2, [8, 8, 1], activation, seed=SEED)
    optimizer = nn.Adam(model.parameters(), lr=0.05)
    nn.fit(model, X, y, loss=nn.binary_cross_entropy_with_logits, optimizer=optimizer, epochs=200)
    accuracy[activation] = np.mean((nn.predict(model, X) > 0) == y)
    print(f"activation {activation}: {accuracy[activation]:.0%} of the points are right")
    nn.plot_boundary(model, X, y, threshold=0, ax=ax)
lesson.show(ax, "rings")

# %% [markdown]
# ## Exercise
#
# XOR is 1 when exactly one of its two inputs is 1, and 0 for (0, 0) and (1, 1). No straight line
# does that, but two ReLU neurons are enough:
#
#     h1 = relu(x1 + x2)      h2 = relu(x1 + x2 + bias)      output = v1·h1 + v2·h2
#
# Choose the three numbers, so that the output is exactly XOR.

# %%
bias = ...
v1 = ...
v2 = ...


# %%
def computes_xor(answer):
    network = nn.MLP(2, [2, 1], "relu")
    hidden, output = network.layers
    hidden.W, hidden.B, output.W = [[1, 1], [1, 1]], [0, answer[0]], answer[1:]
    outputs = nn.predict(network, [[0, 0], [0, 1], [1, 0], [1, 1]])
    assert np.allclose(outputs, [0, 1, 1, 0]), f"Your outputs are {outputs}, not [0 1 1 0]."


lesson.check([bias, v1, v2], computes_xor, "Let h2 wake up only for (1, 1), and cancel h1 there.")
