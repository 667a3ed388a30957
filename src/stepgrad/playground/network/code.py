"""A run as a Python program. It carries on from the page's present step, with the same numbers."""

from collections.abc import Iterable

from stepgrad.playground.network.run import Run

MORE_STEPS = 100


def program(run: Run, sample: int, detail: str, lang: str) -> str:
    layers, method = run.model.layers, run.method
    sizes = [layer.nout for layer in layers]
    loss = f"nn.{run.loss.__name__}"
    options = "".join(f", {name}={x!r}" for name, x in {"lr": run.rate, **method.options}.items())
    trained = "model.parameters()" if run.trains_biases else "weights"
    language = f", lang={lang!r}" * (lang != "en")
    lines = [
        "from stepgrad import explain, nn, total",
        "",
        "# Each sample's inputs and targets.",
        *_listed("samples", run.samples),
        f"# Each neuron's weights and bias at step {run.steps}, layer by layer.",
        *_listed("numbers", (([w.data for w in x.w], x.b.data) for x in run.neurons)),
        "",
        f"model = nn.MLP({layers[0].nin}, {sizes}, {run.activation!r}, {layers[-1].activation!r})",
        "neurons = [neuron for layer in model.layers for neuron in layer.neurons]",
        "for neuron, (row, bias) in zip(neurons, numbers):",
        "    for weight, number in zip(neuron.w, row):",
        "        weight.data = number",
        "    neuron.b.data = bias",
    ]
    if run.is_textbook or not run.trains_biases:
        lines += ["weights = [weight for neuron in neurons for weight in neuron.w]"]
    if run.is_textbook:
        lines += ["for number, weight in enumerate(weights, 1):", '    weight.label = f"w{number}"']
    lines += [
        "",
        f"x, y = samples[{sample}]",
        f"print(explain({loss}(model(x), y), detail={detail!r}{language}))",
        "",
        f"optimizer = nn.{method.optimizer.__name__}({trained}{options})",
    ]
    if run.memory:
        lines += [f"optimizer.steps = {run.optimizer.steps}"]
        lines += _listed("optimizer.state", run.memory)
    lines += [
        f"for step in range({run.steps}, {run.steps + MORE_STEPS}):",
        f"    loss = total([{loss}(model(x), y) for x, y in samples]) / len(samples)",
        '    print("step", step, "loss", loss.data)',
        "    optimizer.zero_grad()",
        "    loss.backward()",
        "    optimizer.step()",
    ]
    return "\n".join(lines) + "\n"


def _listed(name: str, rows: Iterable[object]) -> list[str]:
    return [f"{name} = [", *(f"    {row!r}," for row in rows), "]"]
