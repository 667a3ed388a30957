"""Where each number of a program lives: offsets, in doubles, into one block of memory."""

from collections.abc import Iterable
from itertools import count
from math import copysign

import numpy as np
from numpy.typing import NDArray

from stepgrad.autograd.compiler.codegen.machine import LINE, aligned_zeros
from stepgrad.autograd.compiler.tracing.program import Lookup, Program
from stepgrad.autograd.machinery.base import numbers_of
from stepgrad.autograd.value import Value

HEADER = 16  # doubles at the start, for the state of the loops in `loops.py`
LARGEST = 2**28  # doubles; offsets must fit the tape's 32-bit words


class Memory:
    """The header, then the captured numbers (one each), then the nodes of one program or more."""

    def __init__(self, captured: Iterable[Value]) -> None:
        self.captured = list(dict.fromkeys(captured))
        self.place = {value: HEADER + index for index, value in enumerate(self.captured)}
        self.size = HEADER + len(self.captured)
        self._kept: list[tuple[int, int, float | list[int]]] = []
        self._tables: dict[Lookup, int] = {}

    def reserve(self, doubles: int, aligned: bool = False) -> int:
        start = -(-self.size // LINE) * LINE if aligned else self.size
        self.size = start + doubles
        return start

    def keep(self, number: float | list[int], lanes: int = 1, aligned: bool = False) -> int:
        """A new place that holds this number in each lane, or these numbers."""
        self._kept.append((self.reserve(lanes, aligned), lanes, number))
        return self._kept[-1][0]

    def table(self, lookup: Lookup) -> int:
        """Where the places of its options are listed."""
        if lookup not in self._tables:
            places = [
                *map(self.place.__getitem__ if lookup.captured else self.keep, lookup.options)
            ]
            self._tables[lookup] = self.keep(places, len(places))
        return self._tables[lookup]

    @property
    def gap(self) -> int:
        """From a value to its gradient. Not a whole number of pages: the two would share a place
        in the cache."""
        return (self.size // 512 + 1) * 512 + 256

    def arrays(self) -> tuple[NDArray[np.float64], NDArray[np.float64]]:
        """(values, grads), with the constants filled in. The second is a view of the first."""
        if self.size > LARGEST:
            raise MemoryError(f"this graph needs {self.size:,} numbers; the limit is {LARGEST:,}")
        values = aligned_zeros(2 * self.gap)
        for start, lanes, number in self._kept:
            values[start : start + lanes] = number
        return values, values[self.gap :]

    def read_captured(self, values: NDArray[np.float64]) -> None:
        values[HEADER : HEADER + len(self.captured)] = numbers_of(self.captured)


class Layout:
    """One program's part of the memory: `lanes` doubles for each node."""

    def __init__(self, program: Program, lanes: int, memory: Memory) -> None:
        self.program, self.lanes, self.memory = program, lanes, memory
        self.scalar = {at: memory.place[value] for at, value in program.captured.items()}
        self.spreads: list[int] = []
        self.place = dict(self.scalar) if lanes == 1 else {}
        self._constants: dict[tuple[float, float, int], int] = {}
        self.weight = memory.keep(1.0, lanes, aligned=True)  # what a lane counts for; 0 in padding
        self.columns = len(program.arguments) + len(program.noise)
        self.row = self.allocate([*program.arguments, *program.noise])

    def allocate(self, nodes: list[int], extra: int = 0) -> int:
        """Give the nodes neighbouring places, with `extra` doubles after them."""
        start = self.memory.reserve(len(nodes) * self.lanes + extra)
        self.place.update(zip(nodes, count(start, self.lanes), strict=False))
        return start

    def of(self, node: int, lanes: int = 0) -> int:
        """A node's place. A constant can be had in any number of `lanes`."""
        if lanes > self.lanes and node in self.program.constants:
            return self.constant(self.program.constants[node], lanes)
        if node not in self.place:
            if node in self.program.constants:
                self.place[node] = self.constant(self.program.constants[node])
            else:
                self.allocate([node])
                self.spreads.append(node)
        return self.place[node]

    def constant(self, number: float, lanes: int = 0) -> int:
        key = (number, copysign(1.0, number), lanes or self.lanes)
        if key not in self._constants:
            self._constants[key] = self.memory.keep(number, key[2])
        return self._constants[key]
