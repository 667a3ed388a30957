"""A small LSTM on sequences of uneven length, beside PyTorch on one thread. CPU time."""

import sys
from time import process_time

import numpy as np
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_sequence

from stepgrad import nn

torch.set_num_threads(1)
torch.set_default_dtype(torch.float64)
INPUTS, RATE = 4, 0.05


def make(size):
    cell = nn.LSTMCell(INPUTS, size, seed=0)
    return cell, nn.Layer(size, 1, "linear", seed=1)


def with_stepgrad(X, y, size, batch, epochs):
    cell, last = make(size)
    model, start = nn.Sequential(nn.Recurrent(cell), last), process_time()
    options = {"batch_size": batch, "shuffle": False, "epochs": epochs, "engine": "compiled"}
    history = nn.fit(
        model, X, y, loss=nn.mse, optimizer=nn.SGD(model.parameters(), RATE), **options
    )
    return process_time() - start, history.loss[0]


def copy_weights(layers):
    neurons = [neuron for layer in layers for neuron in layer.neurons]
    weights = torch.tensor([[w.data for w in neuron.w] for neuron in neurons])
    return weights, torch.tensor([neuron.b.data for neuron in neurons])


def with_torch(X, y, size, batch, packed):
    """One epoch, on batches that are padded or packed beforehand."""
    cell, layer = make(size)
    lstm, last = torch.nn.LSTM(INPUTS, size), torch.nn.Linear(size, 1)
    weights, lstm.bias_ih_l0.data = copy_weights(cell.gates.values())
    lstm.weight_ih_l0.data = weights[:, :INPUTS].clone()
    lstm.weight_hh_l0.data = weights[:, INPUTS:].clone()
    lstm.bias_hh_l0.requires_grad_(False).zero_()
    last.weight.data, last.bias.data = copy_weights([layer])
    optimizer, batches = torch.optim.SGD([*lstm.parameters(), *last.parameters()], RATE), []
    for at in range(0, len(X), batch):
        rows = [torch.tensor(x) for x in X[at : at + batch]]
        x, lengths = pad_sequence(rows), torch.tensor([*map(len, rows)])
        x = pack_padded_sequence(x, lengths, enforce_sorted=False) if packed else x
        batches.append((x, lengths, torch.tensor(y[at : at + batch])))
    start, mean = process_time(), 0.0
    for x, lengths, target in batches:
        states, (final, _) = lstm(x)
        hidden = final[0] if packed else states[lengths - 1, torch.arange(len(lengths))]
        loss = ((last(hidden)[:, 0] - target) ** 2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        mean += loss.item() / len(batches)
    return process_time() - start, mean


def main(epochs=100):
    print(
        f"| size | lengths | batch | epoch | PyTorch | ratio | compiling | ratio, {epochs} epochs |"
    )
    print("|---|---|---|---|---|---|---|---|")
    draw = np.random.default_rng(0)
    for size, longest, batch in (8, 12, 32), (16, 20, 32), (16, 20, 1), (32, 30, 64):
        X = [draw.normal(size=(length, INPUTS)) for length in draw.integers(3, longest + 1, 512)]
        y = np.array([x[:, 0].mean() for x in X])
        whole, loss = with_stepgrad(X, y, size, batch, epochs)
        compiling = with_stepgrad(X, y, size, batch, 1)[0]
        again = with_stepgrad(X, y, size, batch, epochs)[0]  # like the last, it reuses the kernels
        epoch = (again - compiling) / (epochs - 1)
        peer, expected = min(with_torch(X, y, size, batch, packed) for packed in [False, True] * 2)
        start = whole - epochs * epoch
        np.testing.assert_allclose(loss, expected, rtol=1e-9)
        print(
            f"| {size} | 3 to {longest} | {batch} | {epoch * 1e3:.1f} ms | {peer * 1e3:.0f} ms "
            f"| {peer / epoch:.1f}x | {start:.1f} s | {peer * epochs / whole:.1f}x |"
        )


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
