"""The compiled engine: the eager engine's steps, traced once and run as machine code."""

from collections.abc import Callable
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd import table
from stepgrad.autograd.compiler.descent import Descent, Recipe
from stepgrad.autograd.compiler.evaluate import WORK_PER_CALL
from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.program import Array
from stepgrad.autograd.compiler.tracing.rehearsal import rehearsing
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.nn.module import in_mode
from stepgrad.nn.optimizers import Optimizer
from stepgrad.nn.regularizers import clamp, clip_factor, clip_grad_value
from stepgrad.nn.training.compiled_scoring import Scorer
from stepgrad.nn.training.eager import EagerEngine, Orders, Task
from stepgrad.nn.training.history import History
from stepgrad.nn.training.rows import as_samples
from stepgrad.nn.training.traced_model import MeanLoss, side_by_side, trace_model

NUMBERS_PER_CALL = 1 << 20  # bounds the rows that are copied out ahead, where they must be


class CompiledEngine(EagerEngine):
    """A step that meets a number that is not finite is left to the eager engine, which names the
    operation, or takes the step if that number did not matter."""

    def __init__(
        self, task: Task, history: History, report: Callable[[float], None], most_traces: float
    ) -> None:
        super().__init__(task, history, report)
        self.most_traces = most_traces
        self.stride = 1 << 30  # steps to prepare at once; fewer while steps are failing
        if type(task.optimizer).step is not Optimizer.step or "step" in vars(task.optimizer):
            raise TraceError("the optimizer has a step() of its own; define update() instead")
        self.coupled = task.model.couples_samples
        self.rows = side_by_side(task.inputs, task.targets)
        count, size = len(self.rows), task.batch_size
        self.starts = np.arange(0, count, size)
        self.sizes = np.minimum(size, count - self.starts)
        # Coupled samples are traced a whole batch at a time, so a short last batch needs its own.
        self.descents = {
            together: self._compile(together)
            for together in (set(self.sizes.tolist()) if self.coupled else [1])
        }
        self.active: Descent | None = None  # the one whose memory is ahead of the Values
        if task.validation:
            with in_mode(task.model, training=False):
                self.scorer = Scorer(task.model, task.validation, MeanLoss(task.loss), most_traces)

    def _compile(self, together: int) -> Descent:
        task = self.task
        example = self.rows[:together].reshape(1, -1) if self.coupled else self.rows
        tables = (task.inputs, task.targets)
        loss = MeanLoss(task.loss)
        original, extended = trace_model(task.model, loss, tables, example, self.most_traces)
        program = original.program
        if not self.coupled:
            self.rows = extended  # with a column for each list that the model indexes
            if program.writes:
                raise TraceError("it assigns to a Value for each sample; do that in batch()")
        if any(value.rule for value in program.captured.values()):
            raise TraceError("it uses a result computed before training; detach() that first")
        program.capture([*task.optimizer.params, *self.params])
        size = 1 if self.coupled else task.batch_size
        watch = Watch(task.optimizer)
        if not watch.type_blind:
            raise TraceError("the optimizer's update() may tell floats from Values; use operators")
        with watch.undisturbed():
            return Descent(program, task.optimizer.params, self.params, _recipe(task), size)

    def run(self, orders: Orders) -> None:
        task, per_epoch, before = self.task, len(self.starts), self.epochs_done
        if not before:  # a trace keeps no graph, and a loss refuses wrong outputs by theirs
            rows = slice(task.batch_size if self.coupled else 1)
            with rehearsing(repeat(0.5)), suppress(ArithmeticError):  # training reports those
                outputs = task.model.batch(as_samples(task.inputs[rows]))
                task.loss(outputs[0], as_samples(task.targets[rows])[0])
        losses, shares = np.empty((len(orders), per_epoch)), self.sizes / len(self.rows)
        by_step, done = losses.reshape(-1), 0
        while done < losses.size:
            end = (done // per_epoch + 1) * per_epoch if task.validation else losses.size
            done += self._steps(orders, done, by_step[done:end])
            if task.validation and done == end:
                self.history.validation_loss.append(float(self.scorer.run(self.active).mean()))
            finished = losses[self.epochs_done - before : done // per_epoch]
            self.history.loss += (finished * shares).sum(axis=1).tolist()
            self.report(before + done / per_epoch)

    def _steps(self, orders: Orders, first: int, losses: Array) -> int:
        """Take some steps from step `first` on, write down their losses, and say how many."""
        per_epoch, count = len(self.starts), len(self.rows)
        size = int(self.sizes[first % per_epoch])
        descent = self._activate(self.descents[size if self.coupled else 1])
        program, samples = descent.program, 1 if self.coupled else self.task.batch_size
        most = min(self.stride, WORK_PER_CALL * 8 // (program.size * samples))
        if self.coupled or program.noise:
            most = min(most, NUMBERS_PER_CALL // (descent.columns * samples))
        if len(self.descents) > 1:
            most = min(most, per_epoch - 1 - first % per_epoch)
        epoch, batch = np.divmod(
            np.arange(first, first + min(max(most, 1), len(losses))), per_epoch
        )
        # Without shuffling, every epoch is a view of the same order.
        order, epoch_length = (orders.ravel(), count) if orders.strides[0] else (orders[0], 0)
        starts, sizes = epoch * epoch_length + self.starts[batch], self.sizes[batch]
        if self.coupled or program.noise:
            taken = self._run_on_copies(descent, order, starts, sizes)
        else:
            taken = descent.run(self.rows, order, np.column_stack([starts, starts + sizes]))
        done = len(taken)
        losses[:done] = taken
        self.stride = min(2 * self.stride, 1 << 30) if done == len(starts) else done + 1
        if done:
            return done
        self.close()  # the very first of these steps failed
        rows = order[starts[0] : starts[0] + sizes[0]]
        losses[0] = self._whole_step(rows, int(self.starts[batch[0]]))
        return 1

    def _run_on_copies(
        self, descent: Descent, order: Orders, starts: NDArray[np.int64], sizes: NDArray[np.int64]
    ) -> Array:
        """For steps whose rows must be joined into one, or be given columns of random numbers."""
        ends = np.cumsum(sizes)
        rows = self.rows[order[np.arange(ends[-1]) + np.repeat(starts - (ends - sizes), sizes)]]
        if self.coupled:
            rows, sizes = rows.reshape(len(sizes), -1), np.ones_like(sizes)
            ends = np.cumsum(sizes)
        program, bounds = descent.program, np.column_stack([ends - sizes, ends])
        states = {g: g.bit_generator.state for g in set(program.noise.values())}
        losses = descent.run(program.with_noise(rows), np.arange(len(rows)), bounds)
        if len(losses) < len(bounds):  # give back the random numbers of the steps not taken
            for generator, state in states.items():
                generator.bit_generator.state = state
            program.with_noise(rows[: bounds[len(losses), 0]])
        return losses

    def _activate(self, descent: Descent) -> Descent:
        if descent is not self.active:
            self.close()
            optimizer = self.task.optimizer
            descent.load(np.array(optimizer.state, float), optimizer.steps)
            self.active = descent
        return descent

    def close(self) -> None:
        if self.active is not None:
            optimizer = self.task.optimizer
            state, optimizer.steps = self.active.save()
            optimizer.state = list(map(tuple, state.tolist()))
            if self.task.clip_value:
                clip_grad_value(optimizer.params, self.task.clip_value)
            self.active = None


def _recipe(task: Task) -> Recipe:
    def update(data: Any, grad: Any, *rest: Any) -> list[Any]:
        grad = clamp(grad, task.clip_value) if task.clip_value else grad
        data, state = task.optimizer.update(data, grad, rest[:-1], rest[-1])
        if len(state) != len(rest) - 1:
            raise TraceError("the optimizer's update() must return `state_size` numbers of state")
        return [data, *state]

    def penalty(data: Any) -> list[Any]:
        terms = [(task.l1, table.absolute, [data]), (task.l2, table.mul, [data, data])]
        losses, slopes = [], []
        for strength, rule, inputs in terms:
            if strength:
                out = rule(*inputs)
                losses.append(strength * out)
                slopes.append(strength * table.total(*rule.partials(out, *inputs)))
        return [table.total(*losses), table.total(*slopes)]

    def clip(norm: Any) -> list[Any]:
        return [clip_factor(norm, task.clip_norm)]

    states = task.optimizer.state_size
    return Recipe(
        update, states, penalty if task.l1 or task.l2 else None, clip if task.clip_norm else None
    )
