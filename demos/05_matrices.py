# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 5. From scalars to matrices
#
# Books write backpropagation with matrices, and it can look like another algorithm. It is the one
# from lesson 4, with all the neurons of a layer in one line. Here we code the formulas in NumPy,
# and compare them with the graph of Values.
#
# | symbol | meaning | shape |
# |---|---|---|
# | `W[l]` | weights of layer l; entry ij runs from neuron j of layer l − 1 to neuron i | m × n |
# | `B[l]` | biases | m × 1 |
# | `Z[l]`, `A[l]` | weighted sums and activations, a column for each of M samples | m × M |
# | `dW`, `dZ`, ... | short for dJ/dW, dJ/dZ, ...; `dZ` is the delta of lesson 4 | as W, Z, ... |
#
# `A[0]` is the input X, and the last layer's `A[L]` is the prediction. The *cost* J is the mean
# loss over the samples: J = (1/M) Σ (prediction − Y)².

# %%
import numpy as np

from stepgrad import Lesson, explain, nn, total

lesson = Lesson("05")
SEED = 0

M, L = 4, 3
rng = np.random.default_rng(SEED)
X, Y = rng.normal(size=(2, M)), rng.uniform(size=(1, M))
rows, targets = X.T, Y[0]  # stepgrad takes a row for each sample

network = nn.MLP(2, [3, 3, 1], "sigmoid", "sigmoid", seed=SEED)
layers = dict(enumerate(network.layers, 1))
W = {k: layer.W for k, layer in layers.items()}
B = {k: layer.B for k, layer in layers.items()}

# %% [markdown]
# ## Forward
#
#     Z[l] = W[l] A[l-1] + B[l]          A[l] = g(Z[l])
#
# Keep every Z and A, since the backward pass needs them. (The code says `k` for l, which looks too
# much like 1.)


# %%
def g(z):
    return 1 / (1 + np.exp(-z))


A, Z = {0: X}, {}
for k in range(1, L + 1):
    Z[k] = W[k] @ A[k - 1] + B[k]
    A[k] = g(Z[k])
J = np.sum((A[L] - Y) ** 2) / M

lesson.show(nn.figures.forward(network, rows), "forward")

# %% [markdown]
# ## Backward
#
# Each formula is a rule that you know from lesson 2:
#
# | formula | in words |
# |---|---|
# | `dZ[l] = dA[l] * g′(Z[l])` | each neuron multiplies by its own slope, element by element |
# | `dW[l] = dZ[l] A[l-1]ᵀ` | a weight gets delta times its input, added over the samples |
# | `dB[l] = dZ[l]` | a bias gets delta, added over the samples |
# | `dA[l-1] = W[l]ᵀ dZ[l]` | an input gets delta times its weight, added over the paths |
#
# The sums inside the matrix products are lesson 1's "where paths meet, add". The ᵀ is the
# transpose, which swaps rows and columns: going back, we need the weights that *leave* a neuron,
# and those are a column of W.

# %%
dA, dZ, dW, dB = {L: 2 * (A[L] - Y) / M}, {}, {}, {}
for k in range(L, 0, -1):
    dZ[k] = dA[k] * g(Z[k]) * (1 - g(Z[k]))
    dW[k] = dZ[k] @ A[k - 1].T
    dB[k] = dZ[k].sum(axis=1, keepdims=True)
    dA[k - 1] = W[k].T @ dZ[k]

lesson.show(nn.figures.backward(network, rows, targets, loss=nn.mse), "backward")

# %% [markdown]
# ## The scalar graph agrees
#
# The graph knows nothing of matrices, and gets the same numbers. Notice too that **a gradient has
# the shape of its variable**: there is one derivative for each entry.

# %%
cost = total(nn.mse(network(row), target) for row, target in zip(rows, targets, strict=True)) / M
network.zero_grad()
cost.backward()
print(f"J by matrices {J:.12f}, by the graph {cost.data:.12f}")
for k, layer in layers.items():
    gap = max(np.abs(dW[k] - layer.dW).max(), np.abs(dB[k] - layer.dB).max())
    shapes = f"W {W[k].shape}, dW {dW[k].shape}; B {B[k].shape}, dB {dB[k].shape}"
    print(f"layer {k}: {shapes}; largest difference {gap:.0e}")

# %% [markdown]
# Step through the same formulas with their numbers. Watch where the targets Y and the 1/M come in:
# the backward pass starts from the derivative of the cost's own formula.

# %%
cost.label = "J"
lesson.show(explain(cost, detail="layer"), "by_layer")

# %% [markdown]
# ## A mistake that tutorials make
#
# You may meet dA[l-1] = dZ W, in the wrong order and without the transpose. The shapes give that
# away. Forgetting only the transpose is worse: in a square layer it runs, and is quietly wrong.

# %%
try:
    dZ[2] @ W[2]
except ValueError:
    print(f"dZ W: {dZ[2].shape} times {W[2].shape} does not even fit")

untransposed = np.linalg.norm(W[2] @ dZ[2] - dA[1]) / np.linalg.norm(dA[1])
print(f"W dZ: it fits, and is off by {untransposed:.0%}")

# %% [markdown]
# ## The whole training step
#
# Forward along the top, the cost at the end, backward along the bottom, and then the updates with
# the learning rate α: W := W − α dW and B := B − α dB.

# %%
step = nn.figures.training_step(network, rows, targets, loss=nn.mse, numbers=False)
lesson.show(step, "training_step")

alpha = 0.5
updated = nn.MLP(2, [3, 3, 1], "sigmoid", "sigmoid")  # the cells above still need the old weights
for k, layer in enumerate(updated.layers, 1):
    layer.W, layer.B = W[k] - alpha * dW[k], B[k] - alpha * dB[k]
J_after = np.mean((nn.predict(updated, rows) - targets) ** 2)
print(f"one step takes J from {J:.6f} to {J_after:.6f}")

# %% [markdown]
# ## Exercise
#
# Write the backward pass of one **ReLU** layer. It gets the gradient of the layer's output, and
# what the forward pass kept. It returns dW, dB and the gradient of the layer's input.


# %%
def relu_backward(dA, Z, W, A_before):
    raise NotImplementedError  # return dW, dB, dA_before


# %%
def agrees_with_the_graph(backward):
    layer = nn.Layer(3, 5, "relu", seed=1)
    A_before, dA = np.sin(np.arange(12)).reshape(3, 4), np.cos(np.arange(20)).reshape(5, 4)
    inputs = [[nn.parameter(number) for number in column] for column in A_before.T]
    np.sum(np.array(layer.batch(inputs)).T * dA).backward()
    expected = layer.dW, layer.dB, np.array([[a.grad for a in column] for column in inputs]).T
    answers = backward(dA, layer.W @ A_before + layer.B, layer.W, A_before)
    for name, answer, right in zip(["dW", "dB", "dA_before"], answers, expected, strict=True):
        assert np.shape(answer) == right.shape, f"{name} needs the shape {right.shape}."
        assert np.allclose(answer, right), f"{name} has the right shape, but wrong numbers."


lesson.check(relu_backward, agrees_with_the_graph, "The slope of ReLU is `Z > 0`.")
