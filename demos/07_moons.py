# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 7. The whole recipe
#
# You now have every part. This lesson puts them in the order that real projects use, on a task
# with two classes: given a point, say which of two half moons it belongs to.

# %%
import numpy as np

from stepgrad import Lesson, Value, constant, explain, log, nn, sigmoid

lesson = Lesson("07")
SEED = 0

# %% [markdown]
# ## 1. Put data aside
#
# A network can learn its samples by heart, so its score on them proves little. Split the data in
# three before anything else:
#
# - the **training** set moves the weights;
# - the **validation** set guides your choices, such as the size of the network;
# - the **test** set is used once, at the end. If it guided a choice, its score would flatter you.

# %%
X, y = nn.datasets.moons(600, noise=0.2, seed=SEED)
split = nn.datasets.train_test_split
X_rest, X_test, y_rest, y_test = split(X, y, 0.25, stratify=True, seed=SEED)
X_train, X_valid, y_train, y_valid = split(X_rest, y_rest, 1 / 3, stratify=True, seed=SEED)
print(f"{len(y_train)} to train on, {len(y_valid)} to validate, {len(y_test)} to test")

# %% [markdown]
# ## 2. Choose sizes and activations
#
# The task sets two inputs and one output. That output is a *logit*: a score with no activation,
# positive for class 1, which the sigmoid turns into a probability. The hidden layers are our
# choice, so we try three, all with tanh.
#
# ## 3. Set the hyperparameters
#
# These are the settings that gradient descent does not learn.
#
# - The **loss** for classes is *cross-entropy*: −log of the probability given to the right class.
#   It punishes a confident mistake far harder than a squared error does.
# - Each step looks at a **batch** of 32 samples, not at all of them, so an epoch has ten steps.
# - The **optimiser** Adam is gradient descent that smooths the gradients over time, and scales the
#   step for each weight by the usual size of its gradient. It is less fussy about the rate.

# %%
candidates = {"no hidden layer": [1], "2 hidden neurons": [2, 1], "2 layers of 8": [8, 8, 1]}
loss, rate, batch_size, epochs = nn.binary_cross_entropy_with_logits, 0.01, 32, 100

# %% [markdown]
# Why that loss? Follow one sample of class y = 1 through one neuron. The sigmoid's slope a(1 − a)
# cancels against the loss's, and leaves **dz = a − y**: the further off the neuron is, the harder
# it is pushed, even where the sigmoid is flat. Data need no gradient, so they are constants.

# %%
x1, x2, label = constant(2, "x1"), constant(0.3, "x2"), constant(1, "y")
z = Value(0.5, "w1") * x1 + Value(-1, "w2") * x2 + Value(0.1, "b")
a = sigmoid(z)
L = -(label * log(a) + (1 - label) * log(1 - a))
z.label, a.label, L.label = "z", "a", "L"
logistic = explain(L, detail="named", notation="d")
lesson.show(logistic, "logistic_regression")

# %% [markdown]
# ## 4. Start at random, and train
#
# `nn.fit` is the loop from lesson 6. When there is enough work, it compiles the graph to machine
# code first, which changes the speed and not the mathematics.


# %%
def accuracy(model, X, y):
    return np.mean((nn.predict(model, X) > 0) == y)


models, histories = {}, {}
for name, sizes in candidates.items():
    model = models[name] = nn.MLP(2, sizes, "tanh", seed=SEED)
    histories[name] = nn.fit(
        model,
        X_train,
        y_train,
        loss=loss,
        optimizer=nn.Adam(model.parameters(), rate),
        epochs=epochs,
        batch_size=batch_size,
        validation=(X_valid, y_valid),
        seed=SEED,
    )
    print(f"{name}: {histories[name].summary()}")

best = min(candidates, key=lambda name: histories[name].validation_loss[-1])
print("the validation set chooses:", best)
lesson.show(histories[best].plot(), "loss")

# %% [markdown]
# Read the two curves together. If both stay high, the network is too small or has not trained long
# enough: it *underfits*. If the training loss falls while the validation loss climbs, it is
# learning the noise: it *overfits*.
#
# ## 5. Judge on the test set
#
# The moons overlap, so no boundary gets every point right. About 97% is the most to hope for.

# %%
model = models[best]
test_accuracy = accuracy(model, X_test, y_test)
print(f"accuracy: {accuracy(model, X_train, y_train):.1%} in training, {test_accuracy:.1%} in test")
print(f"the probability that (1, -0.5) is in class 1: {sigmoid(model([1, -0.5])).data:.3f}")
lesson.show(nn.plot_boundary(model, X_test, y_test), "boundary")

# %% [markdown]
# ## Exercise
#
# Two spirals are harder. Choose the layers' sizes, the learning rate and the number of epochs, and
# reach 95% on points that the network has not seen.

# %%
my_sizes = ...  # such as [4, 1]
my_rate = ...
my_epochs = ...


# %%
def untangles_spirals(answer):
    sizes, rate, epochs = answer
    X, y = nn.datasets.spirals(400, turns=1.5)
    X_train, X_valid, y_train, y_valid = split(X, y, 0.25, stratify=True)
    model = nn.MLP(2, sizes, "tanh", seed=0)
    optimizer = nn.Adam(model.parameters(), rate)
    nn.fit(
        model,
        X_train,
        y_train,
        loss=loss,
        optimizer=optimizer,
        epochs=epochs,
        batch_size=32,
        seed=0,
    )
    lesson.show(nn.plot_boundary(model, X, y), "spirals")
    score = accuracy(model, X_valid, y_valid)
    assert score >= 0.95, f"It gets {score:.0%} right."


lesson.check([my_sizes, my_rate, my_epochs], untangles_spirals, "Go wider, deeper and longer.")
