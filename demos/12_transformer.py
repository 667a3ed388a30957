# ---
# jupyter:
#   kernelspec: {name: python3, display_name: Python 3, language: python}
# ---

# %% [markdown]
# # 12. A tiny transformer
#
# A language model does one thing: given the text so far, it gives a probability to each thing that
# could come next. Ours reads letters, and learns to invent words. It is a *transformer*, like the
# large ones, and it is made of the Values of lesson 1. Nothing new is needed to train it.

# %%
import random

import numpy as np

from stepgrad import Lesson, Value, dot, explain, nn, total

lesson = Lesson("12")
SEED = 0

# %% [markdown]
# ## Words as numbers
#
# Each character becomes a number, its *token*. A dot marks a word's start and fills up its end, so
# all samples have one length. The target is the input moved along by one place:
#
#     input    . s t o n e .
#     target   s t o n e . .

# %%
ALPHABET, LENGTH = ".abcdefghijklmnopqrstuvwxyz", 7
words = (lesson.folder.parent / "words.txt").read_text().split()


def tokens(text):
    return [ALPHABET.index(character) for character in text]


X = [tokens(f".{word}".ljust(LENGTH, ".")) for word in words]
y = [tokens(word.ljust(LENGTH, ".")) for word in words]
X_train, X_valid, y_train, y_valid = nn.datasets.train_test_split(X, y, 0.15, seed=SEED)

# %% [markdown]
# ## Attention
#
# Each place in the word holds a vector of `SIZE` numbers. To guess the next letter, a place needs
# news from the places before it, and *attention* lets it choose from which. Every place makes three
# vectors, each with an ordinary layer:
#
# - a **query**: what am I looking for?
# - a **key**: what do I have?
# - a **value**: what do I tell whoever picks me?
#
# A place scores each key by its dot product with the query. *Softmax* turns the scores into shares
# that are positive and add up to 1, and the place receives that mix of the values. It never looks
# ahead, where the answer is. One such *head* can ask one question, so we use two.

# %%
SIZE, HEADS = 16, 2


class Head(nn.Module):
    def __init__(self, size):
        self.query, self.key, self.value = (nn.Layer(SIZE, size, None) for _ in range(3))

    def shares(self, xs):
        """For each place, how much it attends to itself and to each place before it."""
        keys = self.key.batch(xs)
        return [
            nn.softmax(dot(query, key) / len(key) ** 0.5 for key in keys[: place + 1])
            for place, query in enumerate(self.query.batch(xs))
        ]

    def __call__(self, xs):
        columns = list(zip(*self.value.batch(xs), strict=True))
        return [[dot(row, column[: len(row)]) for column in columns] for row in self.shares(xs)]


# %% [markdown]
# ## The model
#
# 1. An *embedding* is a table with a learned vector for each token. A second one marks the place.
# 2. Attention gathers news from the earlier places.
# 3. A small network thinks it over, at each place alone.
# 4. A last layer gives a score, or logit, to each possible next character.
#
# Steps 2 and 3 *add* to the vector: they are the residual connections of lesson 9. `LayerNorm` is
# batch normalisation's sibling, which normalises each vector by itself. Large models repeat steps
# 2 and 3 dozens of times.


# %%
def add(xs, ys):
    return [x + y for x, y in zip(xs, ys, strict=True)]


class Transformer(nn.Module):
    def __init__(self):
        self.letter = nn.Embedding(len(ALPHABET), SIZE)
        self.place = nn.Embedding(LENGTH, SIZE)
        self.norm = nn.LayerNorm(SIZE)
        self.heads = [Head(SIZE // HEADS) for _ in range(HEADS)]
        self.mix = nn.Layer(SIZE, SIZE, None)
        self.think = nn.Residual(nn.LayerNorm(SIZE), nn.MLP(SIZE, [2 * SIZE, SIZE]))
        self.score = nn.Layer(SIZE, len(ALPHABET), None)

    def embed(self, tokens):
        return [add(self.letter(token), self.place(place)) for place, token in enumerate(tokens)]

    def __call__(self, tokens):
        xs = self.embed(tokens)
        normalised = self.norm.batch(xs)
        news = np.hstack([head(normalised) for head in self.heads])  # the heads side by side
        xs = map(add, xs, self.mix.batch(news))
        return [self.score(self.think(x)) for x in xs]


print(f"{len(Transformer().parameters()):,} parameters, and {len(words)} words")

# %% [markdown]
# ## Training
#
# At each place, softmax turns the logits z into probabilities p, and the loss is −log of the right
# character's p. Here that is with three characters, of which the first is right. The gradient of
# the logits comes out as **p − y**, where y is 1 for the right character and 0 for the others.

# %%
three = [Value(2, "z0"), Value(1, "z1"), Value(0.1, "z2")]
one_place = explain(nn.cross_entropy(three, 0))
lesson.show(one_place, "softmax")

# %% [markdown]
# A word's loss is the sum over its places: −log of the probability of the whole word. One
# word's graph has thousands of Values, and Python would take minutes to build it anew for every
# word of every epoch. So `fit` runs the model once, notes each operation, and compiles that list
# to machine code. `engine="eager"` trains the slow way; it is the same calculation.


# %%
def word_loss(logits, targets):
    return total(map(nn.cross_entropy, logits, targets))


def generate(choose):
    """Grow a word. `choose` gets the logits for the next character, and returns its token."""
    text = "."
    while len(text) <= LENGTH and not text[1:].endswith("."):
        text += ALPHABET[choose([logit.data for logit in model(tokens(text))[-1]])]
    return text.strip(".")


def at_random(logits):
    return random.choices(range(len(logits)), [p.data for p in nn.softmax(logits)])[0]


random.seed(SEED)  # layers without a seed of their own draw from here
model = Transformer()
print("before training:", *(generate(at_random) for _ in range(6)))
history = nn.fit(
    model,
    X_train,
    y_train,
    loss=word_loss,
    optimizer=nn.Adam(model.parameters(), 0.003),
    epochs=60,
    batch_size=16,
    l2=0.003,
    validation=(X_valid, y_valid),
    seed=SEED,
)
print(history.summary())

# %% [markdown]
# Is that good? Always compare with something simple. A *bigram* model just counts which character
# follows which. To beat it on unseen words, the transformer must use more than the last letter.


# %%
def pairs(X, y):
    """Each character and the next one, up to the dot that ends the word."""
    for inputs, targets in zip(X, y, strict=True):
        end = list(targets).index(0) + 1
        yield from zip(inputs[:end], targets[:end], strict=True)


counts = np.full((len(ALPHABET),) * 2, 0.1)  # not zero, so that no pair is impossible
for pair in pairs(X_train, y_train):
    counts[pair] += 1
chances = counts / counts.sum(axis=1, keepdims=True)
bigram_loss = -sum(np.log(chances[pair]) for pair in pairs(X_valid, y_valid)) / len(X_valid)
print(f"the bigram model's validation loss: {bigram_loss:.4g}")

ax = lesson.axes("epoch", "loss on unseen words")
ax.plot(range(1, len(history.loss) + 1), history.validation_loss, label="transformer")
ax.axhline(bigram_loss, color="grey", linestyle="--", label="bigram")
lesson.show(ax, "loss")

# %% [markdown]
# ## New words
#
# Start with a dot, draw the next character by its probability, and repeat until another dot comes.

# %%
random.seed(SEED)
samples = [generate(at_random) for _ in range(30)]
print("in the word list:", *(word for word in samples if word in words))
print("invented:", *(word for word in samples if word not in words))

# %% [markdown]
# What did the heads learn to look at? Each row below is one place in a word, and its shares add up
# to 1. The upper right is empty, because no place may look ahead.

# %%
text = ".string"
vectors = model.norm.batch(model.embed(tokens(text)))
for head, ax in zip(model.heads, lesson.panels("head 1", "head 2"), strict=True):
    shares = [
        [s.data for s in row] + [np.nan] * (LENGTH - len(row)) for row in head.shares(vectors)
    ]
    image = ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    ax.set_xticks(range(LENGTH), text)
    ax.set_yticks(range(LENGTH), text)
    ax.set(xlabel="attends to", ylabel="this place")
    ax.grid(False)
ax.figure.colorbar(image, label="share")
lesson.show(ax, "attention")

# %% [markdown]
# ## Exercise
#
# Chat models have a dial called *temperature*: they divide the logits by it before the softmax. A
# low one favours the likeliest character, and a high one takes risks. Write it. Return the
# probabilities as plain numbers.


# %%
def probabilities(logits, temperature):
    raise NotImplementedError


# %%
def has_a_temperature(probabilities):
    for temperature, odds in (1, [1, 4, 9]), (2, [1, 2, 3]), (0.5, [1, 16, 81]):
        answer = probabilities(np.log([1, 4, 9]).tolist(), temperature)
        assert not isinstance(answer[0], Value), "Use each Value's .data."
        assert np.allclose(answer, np.divide(odds, sum(odds))), f"It is wrong at {temperature}."
    for temperature in 0.5, 2:

        def choose(logits, temperature=temperature):
            return random.choices(range(len(logits)), probabilities(logits, temperature))[0]

        print(f"temperature {temperature}:", *(generate(choose) for _ in range(8)))


lesson.check(probabilities, has_a_temperature, "`at_random` shows how to call nn.softmax.")
