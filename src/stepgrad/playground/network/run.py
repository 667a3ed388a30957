"""A network in training. Every step uses all the samples, so the loss on screen is the one that
the next step descends."""

from collections.abc import Iterable
from itertools import islice
from math import isfinite
from time import perf_counter

from stepgrad import nn
from stepgrad.autograd.functions import total
from stepgrad.autograd.machinery.errors import NumericalError
from stepgrad.autograd.notation.numbers import format_number, shorten
from stepgrad.autograd.scope import Scope
from stepgrad.autograd.value import Value
from stepgrad.nn.losses import Loss
from stepgrad.playground.network import settings
from stepgrad.playground.requests import Request

MAX_STEPS = 100_000
SLICE = 0.1  # seconds of training for one request, after its first step
CURVE_POINTS = 128
RUNAWAY = 10  # times the first loss, or times 1 if that is more
LARGEST = 1e12  # of a weight
DAMAGED = "this link's record of the training is damaged"


class Run:
    """`losses` has the loss at steps 0, `stride`, 2 × `stride`, ..., short of the present one."""

    def __init__(self, request: Request) -> None:
        request = Request({**settings.DEFAULTS, "loss": "", **request.fields})
        self.data = settings.DATA[request.choice("data", settings.DATA)]
        self.loss: Loss = getattr(nn, loss := request.choice("loss", self.data.losses))
        self.samples = self.data.samples()
        if self.loss is nn.hinge:
            self.samples = [(x, [2 * y - 1]) for x, (y,) in self.samples]

        inputs, outputs = map(len, self.samples[0])
        self.activation = request.choice("activation", settings.ACTIVATIONS)
        self.model = nn.MLP(
            inputs,
            [*_hidden_sizes(request.text("hidden")), outputs],
            self.activation,
            self.data.losses[loss],
            request.whole("seed", 0, 0, settings.MAX_SEED),
            init=settings.INITS[request.choice("init", settings.INITS)],
        )
        self.neurons = [neuron for layer in self.model.layers for neuron in layer.neurons]
        self.parameters = [value for x in self.neurons for value in (*x.w, x.b)]
        self.weights = [w for neuron in self.neurons for w in neuron.w]
        self.is_textbook = self.data.kind == "sample" and len(self.weights) == 8
        if self.is_textbook:
            for number, weight in enumerate(self.weights, 1):
                weight.label = f"w{number}"
        self._set_parameters(request.text("weights") or request.text("start"))

        self.method = settings.METHODS[request.choice("optimizer", settings.METHODS)]
        self.trains_biases = request.choice("biases", ("trained", "fixed")) == "trained"
        self.rate = request.number("rate", 0, 0, settings.MAX_RATE)
        trained = self.parameters if self.trains_biases else self.weights
        self.optimizer = self.method.optimizer(trained, self.rate, **self.method.options)
        self._remind(request.text("memory"))
        self.steps = request.whole("steps", 0, 0, MAX_STEPS)
        self.losses = _numbers(request.text("losses"))
        if len(self.losses) != len(range(0, self.steps, self.stride)):
            raise ValueError(DAMAGED)

    def _set_parameters(self, text: str) -> None:
        """Fresh ones keep three digits, so that they can be followed by hand."""
        typed = text.split(";") if text else [f"{x.data:.3g}" for x in self.parameters]
        if len(typed) != len(self.parameters):
            needed = len(self.parameters)
            raise ValueError(f"this network has {needed} weights and biases, not {len(typed)}")
        for value, each in zip(self.parameters, typed, strict=True):
            value.data = _weight(value.label, each)

    def _remind(self, text: str) -> None:
        """The optimiser's own count of steps, then its numbers for each parameter."""
        if not text:
            return
        optimizer, (steps, *numbers) = self.optimizer, _numbers(text)
        if steps < 0 or len(numbers) != optimizer.state_size * len(optimizer.params):
            raise ValueError(DAMAGED)
        rest = iter(numbers)
        optimizer.state = [tuple(islice(rest, optimizer.state_size)) for _ in optimizer.params]
        optimizer.steps = int(steps)

    @property
    def stride(self) -> int:
        return 1 << (max(self.steps - 1, 0) // CURVE_POINTS).bit_length()

    @property
    def memory(self) -> list[tuple[float, ...]]:
        """The optimiser's state; nothing where it is still all zeros, or is never used."""
        return self.optimizer.state if any(map(any, self.optimizer.state)) else []

    def state(self) -> dict[str, str]:
        """What the page must send back to carry on from here, to the last bit."""
        memory = [x for each in self.memory for x in each]
        return {
            "weights": _text(x.data for x in self.parameters),
            "memory": _text([self.optimizer.steps, *memory]) if memory else "",
            "losses": _text(self.losses),
            "steps": str(self.steps),
        }

    def sample_loss(self, index: int) -> Value:
        x, y = self.samples[index]
        return self.loss(self.model(x), y)

    def summed_loss(self) -> Value:
        outputs = [self.model(x) for x, _ in self.samples]
        with Scope("loss", "loss"):  # or the ReLU in a hinge would pass for a neuron
            return total(map(self.loss, outputs, (y for _, y in self.samples)))

    def train(self, count: int) -> tuple[Value, str]:
        """Take up to `count` steps. Gives the summed loss, and why training should stop, if so."""
        ends, summed = perf_counter() + SLICE, self.summed_loss()
        for _ in range(count):
            if self.steps == MAX_STEPS:
                return summed, "full"
            before = summed.data / len(self.samples)
            try:
                summed = self._step(summed)
            except NumericalError:
                return summed, "overflowed"
            self._record(before)
            if summed.data / len(self.samples) > max(before, RUNAWAY * max(self.losses[0], 1)):
                return summed, "diverged"
            if not any(x.grad for x in self.optimizer.params):
                return summed, "flat"
            if perf_counter() > ends:
                break
        return summed, ""

    def _step(self, summed: Value) -> Value:
        """A step that leads out of the numbers' range is taken back."""
        optimizer = self.optimizer
        numbers, memory = [x.data for x in self.parameters], (optimizer.state, optimizer.steps)
        try:
            optimizer.zero_grad()
            (summed / len(self.samples)).backward()
            optimizer.step()
            if any(abs(x.data) > LARGEST for x in self.parameters):
                raise NumericalError("a weight is too large")
            return self.summed_loss()
        except NumericalError:
            for value, number in zip(self.parameters, numbers, strict=True):
                value.data = number
            optimizer.state, optimizer.steps = memory
            raise

    def _record(self, loss: float) -> None:
        stride = self.stride
        if self.steps % stride == 0:
            self.losses.append(float(f"{loss:.4g}"))
        self.steps += 1
        self.losses = self.losses[:: self.stride // stride]


def _hidden_sizes(text: str) -> list[int]:
    """As in "4,4", or "0" for no hidden layer."""
    sizes = [] if text == "0" else text.split(",")
    if len(sizes) > settings.MAX_HIDDEN_LAYERS:
        most = settings.MAX_HIDDEN_LAYERS
        raise ValueError(f"that is {len(sizes)} hidden layers; the limit here is {most}")
    for size in sizes:
        if size.strip() not in map(str, range(1, settings.MAX_NEURONS + 1)):
            most = settings.MAX_NEURONS
            raise ValueError(f"a layer here has 1 to {most} neurons, not {shorten(size, 30)!r}")
    return list(map(int, sizes))


def _weight(name: str, typed: str) -> float:
    try:
        number = float(typed)
    except ValueError:  # slower, but it reads 1/3 and −0.5
        number = Request({name: typed or " "}).number(name, 0)
    if not abs(number) <= LARGEST:
        most = format_number(LARGEST)
        raise ValueError(f"{name} goes from -{most} to {most}, not {shorten(typed, 30)}")
    return number


def _numbers(text: str) -> list[float]:
    try:
        numbers = [float(x) for x in text.split(";")] if text else []
    except ValueError:
        numbers = [float("nan")]
    if not all(map(isfinite, numbers)):
        raise ValueError(DAMAGED)
    return numbers


def _text(numbers: Iterable[float]) -> str:
    return ";".join(map(repr, numbers))
