"""The compiled engine: the eager engine's steps, traced once and run as machine code."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd import table
from stepgrad.autograd.compiler.descent import Descent, Recipe
from stepgrad.autograd.compiler.evaluate import WORK_PER_CALL
from stepgrad.autograd.compiler.tracing.effects import Watch
from stepgrad.autograd.compiler.tracing.program import Array, Program, with_noise_by_kind
from stepgrad.autograd.compiler.tracing.rehearsal import rehearsing
from stepgrad.autograd.compiler.tracing.trace import TraceError
from stepgrad.autograd.machinery.collector import collecting_seldom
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
        count, size = len(task.inputs), task.batch_size
        self.starts = np.arange(0, count, size)
        self.sizes = np.minimum(size, count - self.starts)
        self.active: Descent | None = None  # the one whose memory is ahead of the Values
        with collecting_seldom():
            # Coupled samples are traced a batch at a time, so a short last batch needs its own.
            self.descents = {
                together: self._compile(together)
                for together in (set(self.sizes.tolist()) if self.coupled else [1])
            }
            if task.validation:
                with in_mode(task.model, training=False):
                    loss = MeanLoss(task.loss)
                    self.scorer = Scorer(task.model, task.validation, loss, most_traces)

    def _compile(self, together: int) -> Descent:
        task = self.task
        tables, loss = (task.inputs, task.targets), MeanLoss(task.loss)
        traced = trace_model(task.model, loss, tables, self.most_traces, together * self.coupled)
        programs, self.kinds = [original.program for original in traced.originals], traced.kinds
        # The traced rows have a column for each list that the model indexes.
        self.rows = side_by_side(*tables) if self.coupled else traced.rows
        if not self.coupled and any(program.writes for program in programs):
            raise TraceError("it assigns to a Value for each sample; do that in batch()")
        if any(value.rule for program in programs for value in program.captured.values()):
            raise TraceError("it uses a result computed before training; detach() that first")
        programs[0].capture([*task.optimizer.params, *self.params])
        size = 1 if self.coupled else task.batch_size
        watch = Watch(task.optimizer)
        if not watch.type_blind:
            raise TraceError("the optimizer's update() may tell floats from Values; use operators")
        with watch.undisturbed():
            shares = (np.bincount(self.kinds) / len(self.kinds)).tolist()
            in_order = not (task.shuffled or self._rearranges(programs))
            fixed = self.rows if in_order and self.rows.size <= NUMBERS_PER_CALL else None
            trained = task.optimizer.params
            return Descent(programs, shares, trained, self.params, _recipe(task), size, fixed)

    def _rearranges(self, programs: Sequence[Program]) -> bool:
        return self.coupled or len(programs) > 1 or bool(programs[0].noise)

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
        programs, samples = descent.programs, 1 if self.coupled else self.task.batch_size
        most = min(self.stride, WORK_PER_CALL * 8 // (max(p.size for p in programs) * samples))
        rearranged = self._rearranges(programs)
        if rearranged:
            most = min(most, NUMBERS_PER_CALL // (descent.columns * samples))
        if len(self.descents) > 1:
            most = min(most, per_epoch - 1 - first % per_epoch)
        epoch, batch = np.divmod(
            np.arange(first, first + min(max(most, 1), len(losses))), per_epoch
        )
        # Without shuffling, every epoch is a view of the same order.
        order, epoch_length = (orders.ravel(), count) if self.task.shuffled else (orders[0], 0)
        starts, sizes = epoch * epoch_length + self.starts[batch], self.sizes[batch]
        if rearranged:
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
        """For steps whose rows must be joined, sorted by length or given random numbers."""
        ends, programs = np.cumsum(sizes), descent.programs
        chosen = order[np.arange(ends[-1]) + np.repeat(starts - (ends - sizes), sizes)]
        rows = self.rows[chosen]
        if self.coupled:
            rows, sizes = rows.reshape(len(sizes), -1), np.ones_like(sizes)
        kinds = np.zeros_like(sizes) if self.coupled else self.kinds[chosen]
        by_kind, bounds = _sorted_by_kind(kinds, sizes, len(programs))
        states = {g: g.bit_generator.state for p in programs for g in set(p.noise.values())}
        losses = descent.run(with_noise_by_kind(programs, kinds, rows), by_kind, bounds)
        if len(losses) < len(bounds):  # give back the random numbers of the steps not taken
            for generator, state in states.items():
                generator.bit_generator.state = state
            used = slice(bounds[len(losses), 0])
            with_noise_by_kind(programs, kinds[used], rows[used])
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


def _sorted_by_kind(kinds: Orders, sizes: Orders, count: int) -> tuple[Orders, Orders]:
    """An order with each step's rows of one kind together, and each step's cuts in that order."""
    firsts = np.arange(len(sizes)) * count
    parts = np.repeat(firsts, sizes) + kinds
    cuts = np.append(0, np.bincount(parts, minlength=len(sizes) * count).cumsum())
    return np.argsort(parts, kind="stable"), cuts[firsts[:, None] + np.arange(count + 1)]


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
