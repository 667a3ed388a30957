"""A new process, from the first import to a 2-16-16-1 network trained on two moons."""

import subprocess
import sys
import time

# Every script makes the same 200 points, takes 500 full-batch Adam steps, and prints its accuracy.
DATA = """
import numpy as np
draw = np.random.default_rng(0)
turn, y = draw.uniform(0, np.pi, 200), np.arange(200) % 2
X = np.column_stack([np.cos(turn) * (1 - 2 * y) + y, np.sin(turn) * (1 - 2 * y) + y / 2])
X += draw.normal(0, 0.1, X.shape)
"""
SCRIPTS = {
    "stepgrad": """
from stepgrad import nn
model = nn.MLP(2, [16, 16, 1], seed=0)
optimizer = nn.Adam(model.parameters(), 0.01)
nn.fit(model, X, y, loss=nn.binary_cross_entropy_with_logits, optimizer=optimizer, epochs=500)
print(((nn.predict(model, X) > 0) == y).mean())
""",
    "scikit-learn": """
from sklearn.neural_network import MLPClassifier
model = MLPClassifier((16, 16), learning_rate_init=0.01, max_iter=500, n_iter_no_change=500)
print(model.fit(X, y).score(X, y))
""",
    "JAX": """
import jax
from jax.example_libraries.optimizers import adam
jax.config.update("jax_enable_x64", True)
def logits(layers):
    a = X
    for W, b in layers:
        z = a @ W + b
        a = jax.nn.relu(z)
    return z[:, 0]
loss = lambda layers: (jax.nn.softplus(z := logits(layers)) - y * z).mean()
begin, update, read = adam(0.01)
step = lambda t, state: update(t, jax.grad(loss)(read(state)), state)
shapes = [(2, 16), (16, 16), (16, 1)]
start = [(draw.normal(0, (2 / m) ** 0.5, (m, n)), np.zeros(n)) for m, n in shapes]
train = jax.jit(lambda layers: logits(read(jax.lax.fori_loop(0, 500, step, begin(layers)))))
print(((np.asarray(train(start)) > 0) == y).mean())
""",
    "PyTorch": """
import torch
from torch.nn import Linear, ReLU, Sequential
model = Sequential(Linear(2, 16), ReLU(), Linear(16, 16), ReLU(), Linear(16, 1)).double()
X, y = torch.tensor(X), torch.tensor(y).double()
optimizer = torch.optim.Adam(model.parameters(), 0.01)
for _ in range(500):
    optimizer.zero_grad()
    torch.nn.functional.binary_cross_entropy_with_logits(model(X)[:, 0], y).backward()
    optimizer.step()
print(((model(X)[:, 0] > 0) == y).double().mean().item())
""",
}


def run(script):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", DATA + script], capture_output=True, check=True)
    return time.perf_counter() - start, float(done.stdout)


if __name__ == "__main__":
    print("| library | time | accuracy | ratio |\n|---|---|---|---|")
    results = {name: min(run(script) for _ in range(3)) for name, script in SCRIPTS.items()}
    for name, (seconds, accuracy) in results.items():
        ratio = seconds / results["stepgrad"][0]
        print(f"| {name} | {seconds:.2f} s | {accuracy:.2f} | {ratio:.1f}x |")
