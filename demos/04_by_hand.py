# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 4. A whole network by hand
#
# Two inputs, two hidden neurons and two outputs, all sigmoid: small enough for paper, and large
# enough to show everything. The numbers are those of Matt Mazur's well-known example.

# %%
from stepgrad import Lesson, explain, nn, paths

lesson = Lesson("04")

inputs, targets = [0.05, 0.10], [0.01, 0.99]
network = nn.MLP(2, [2, 2], "sigmoid", "sigmoid")
hidden, output = network.layers
hidden.W, hidden.B = [[0.15, 0.20], [0.25, 0.30]], [0.35, 0.35]
output.W, output.B = [[0.40, 0.45], [0.50, 0.55]], [0.60, 0.60]

weights = [w for layer in network.layers for neuron in layer.neurons for w in neuron.w]
for number, weight in enumerate(weights, 1):
    weight.label = f"w{number}"
w1, w2, w3, w4, w5, w6, w7, w8 = weights

# %% [markdown]
# ## Forward
#
# With the inputs i1 and i2, and s for the sigmoid:
#
#     h1 = s(w1·i1 + w2·i2 + 0.35)        o1 = s(w5·h1 + w6·h2 + 0.60)
#     h2 = s(w3·i1 + w4·i2 + 0.35)        o2 = s(w7·h1 + w8·h2 + 0.60)
#
# The *loss* says in one number how far the outputs are from the targets t1 and t2:
# E = ½ (t1 − o1)² + ½ (t2 − o2)². Training is making it smaller.

# %%
activations = hidden(inputs)
outputs = output(activations)
E = nn.half_sse(outputs, targets)
E.label = "E"

(i1, i2), (t1, t2) = inputs, targets
h1, h2, o1, o2 = (value.data for value in activations + outputs)  # plain numbers, as on paper
print(f"h1 = {h1:.6f}  h2 = {h2:.6f}  o1 = {o1:.6f}  o2 = {o2:.6f}  E = {E.data:.9f}")

# %% [markdown]
# ## Backward to w5: one path
#
# w5 changes the weighted sum of o1, which changes o1, which changes E. From E back, the three local
# derivatives are (o1 − t1), the sigmoid's slope o1 (1 − o1), and h1. The product of the first two
# is the gradient at the neuron's weighted sum. It is called *delta*, or dz, and is worth keeping.

# %%
delta1 = (o1 - t1) * o1 * (1 - o1)
delta2 = (o2 - t2) * o2 * (1 - o2)

network.zero_grad()  # backward() adds, and you may run this cell again
E.backward()
print(f"dE/dw5 by hand {delta1 * h1:.9f}, by backward() {w5.grad:.9f}")

# %% [markdown]
# ## Backward to w1: two paths
#
# w1 changes h1, and h1 feeds *both* outputs. Each path starts with a delta that we already have,
# crosses a weight to h1, and ends with the slope of h1 and the input i1. Reusing the deltas is what
# makes backpropagation cheap.
#
# The pictures name neurons by layer and place: h1 is `a[1]₁`, o2 is `a[2]₂`, and so on. The first
# one calls the inputs x and the loss J.

# %%
via_o1 = delta1 * w5.data * h1 * (1 - h1) * i1
via_o2 = delta2 * w7.data * h1 * (1 - h1) * i1
print(f"dE/dw1 by hand {via_o1:.9f} + ({via_o2:.9f}) = {via_o1 + via_o2:.9f}")
print(f"dE/dw1 by backward() {w1.grad:.9f}")

lesson.show(nn.figures.paths(network, inputs, targets, wrt=w1), "paths")
print(paths(E, w1))
lesson.show(explain(E, wrt=w1), "walkthrough")

# %% [markdown]
# ## Two mistakes that tutorials make
#
# You need not take anyone's word for a gradient, not even ours. Nudge the weight and watch E.
#
# **Following one path.** The paths to w1 pull in opposite directions, so the one through o1 alone
# is about 50% too large.
#
# **Writing dE/do as (target − output).** The derivative of ½ (t − o)² by o is (t − o) × (−1), which
# is (o − t). Without that −1 every gradient has the wrong sign, and a step makes E *larger*.


# %%
def error():
    E = nn.half_sse(network(inputs), targets)
    E.label = "E"
    return E


def loss_after(changes):
    """E with these amounts added to the first weights. They are put back afterwards."""
    before = network.state_dict()
    for weight, change in zip(weights, changes, strict=False):
        weight.data += change
    loss = error().data
    network.load_state_dict(before)
    return loss


nudged = (loss_after([1e-4]) - loss_after([-1e-4])) / 2e-4
print(f"dE/dw1 by nudging {nudged:.9f}; one path alone says {via_o1:.9f}")

wrong_grads = [-weight.grad for weight in weights]
uphill = loss_after([-0.5 * wrong for wrong in wrong_grads])
print(f"a step with the wrong sign takes E from {E.data:.9f} up to {uphill:.9f}")

# %% [markdown]
# ## One update
#
# A positive gradient means that E rises with the weight, so move each weight *against* its
# gradient: w := w − 0.5 × dE/dw. The 0.5 is the *learning rate*. All gradients are found first, and
# only then does any weight move. To match the example, the biases stay as they are.

# %%
update = nn.explain_training(error, nn.SGD(weights, lr=0.5), digits=9)
print(*(step for step in update.steps if step.phase == "update"), update.steps[-1], sep="\n")
lesson.show(update, "update")

# %% [markdown]
# Some copies of the example print 0.291027924 here, which is off from the seventh decimal on.
#
# ## Exercise
#
# The table above gives dE/dw4, but not its parts. Work out the contribution of each path, as it
# was *before* the update. You may use `delta1`, `delta2`, `h1`, `h2`, `i1` and `i2`; take the old
# weights from the top of the lesson.

# %%
w4_via_o1 = ...
w4_via_o2 = ...

# %%
E1, E2 = (nn.half_sse(o, t) for o, t in zip(outputs, targets, strict=True))  # one for each path
E1.label, E2.label = "E1", "E2"
answers = {"dE1/dw4": w4_via_o1, "dE2/dw4": w4_via_o2}
lesson.check(answers, [E1, E2], "w4 joins i2 to h2. Which weights leave h2?")
