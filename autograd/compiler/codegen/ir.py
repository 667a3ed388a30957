"""Writes LLVM's language as text, through Python operators on `Register`s.

It keeps to what LLVM 15 (llvmlite 0.44) reads, as later versions read that too: a pointer has a
type, and a vector constant lists every lane.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, wraps
from typing import Any, ParamSpec

Index = Any  # an int known while compiling, or a Register that holds one
POINTER = "double*"
Options = ParamSpec("Options")
SIGNATURE = "(i32* %tape, double* %values, double* %grads)"


def vector(width: int, element: str = "double") -> str:
    return f"<{width} x {element}>"


class Register:
    """An integer, a pointer to doubles, or a vector of `width` doubles, integers or flags."""

    def __init__(self, code: Any, name: str, element: str, width: int = 0) -> None:
        self.code: Kernel = code
        self.name, self.element, self.width = name, element, width
        self.type = vector(width, element) if width else element

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def like(self, other: Any) -> Register:
        if isinstance(other, Register):
            return other
        return self.code.literal(other, self.element, self.width)

    def binary(self, operation: str, other: Any) -> Register:
        operation = "f" + operation if self.element == "double" else operation
        text = f"{operation} {self}, {self.like(other).name}"
        return self.code.emit(text, self.element, self.width)

    def compare(self, test: str, other: Any) -> Register:
        kind = "fcmp" if self.element == "double" else "icmp"
        return self.code.emit(f"{kind} {test} {self}, {self.like(other).name}", "i1", self.width)

    def convert(self, operation: str, element: str, width: int | None = None) -> Register:
        width = self.width if width is None else width
        target = vector(width, element) if width else element
        return self.code.emit(f"{operation} {self} to {target}", element, width)

    def __add__(self, other: Any) -> Register:
        if self.element != "double" and other == 0:
            return self
        if self.element == POINTER:
            offset = other if isinstance(other, Register) else f"i64 {other}"
            return self.code.emit(f"getelementptr double, {self}, {offset}", POINTER)
        return self.binary("add", other)

    def __mul__(self, other: Any) -> Register:
        return self if other == 1 else self.binary("mul", other)

    def __sub__(self, other: Any) -> Register:
        return self.binary("sub", other)

    def __truediv__(self, other: Any) -> Register:
        return self.binary("div", other)

    def __neg__(self) -> Register:
        return self.code.emit(f"fneg {self}", "double", self.width)

    def __lt__(self, other: Any) -> Register:
        return self.compare("olt" if self.element == "double" else "slt", other)

    def __gt__(self, other: Any) -> Register:
        return self.like(other) < self

    __radd__, __rmul__ = __add__, __mul__

    def select(self, a: Any, b: Any) -> Register:
        sample = a if isinstance(a, Register) else b
        if not isinstance(sample, Register):
            sample = self.code.literal(0.0, "double", self.width)
        text = f"select {self}, {sample.like(a)}, {sample.like(b)}"
        return self.code.emit(text, sample.element, sample.width)

    def intrinsic(self, name: str, *others: Any) -> Register:
        inputs = [self, *map(self.like, others)]
        return self.code.call(f"@llvm.{name}.v{self.width}f64", inputs, self.width)

    def times_plus(self, factor: Any, term: Any) -> Register:
        return self.intrinsic("fmuladd", factor, term)

    def any(self) -> Register:
        return self.convert("bitcast", f"i{self.width}", 0).compare("ne", 0)

    def shuffle(self, lanes: Sequence[int], other: Register | None = None) -> Register:
        order = ", ".join(f"i32 {lane}" for lane in lanes)
        text = f"shufflevector {self}, {other or self}, {vector(len(lanes), 'i32')} <{order}>"
        return self.code.emit(text, self.element, len(lanes))

    def lane(self, index: int) -> Register:
        return self.code.emit(f"extractelement {self}, i32 {index}", self.element)

    # On pointers

    def pointing_to(self, kind: str) -> Register:
        return self if self.element == f"{kind}*" else self.convert("bitcast", f"{kind}*")

    def load(self, width: int = 0, element: str = "double") -> Register:
        kind = vector(width, element) if width else element
        return self.code.emit(f"load {kind}, {self.pointing_to(kind)}, align 4", element, width)

    def splat(self, width: int) -> Register:
        return self.load(1).shuffle([0] * width)

    def store(self, value: Register) -> None:
        self.code.lines.append(f"store {value}, {self.pointing_to(value.type)}, align 4")

    def increase(self, value: Register) -> None:
        self.store(self.load(value.width, value.element) + value)


class Variable:
    """A register that can change, as a sum does in a loop."""

    def __init__(self, first: Register) -> None:
        self._first = first
        self._cell = first.code.cell(first.type)
        self.set(first)

    def get(self) -> Register:
        return self._cell.load(self._first.width, self._first.element)

    def set(self, value: Register) -> None:
        self._cell.store(value)


class Code:
    """The body of one function."""

    def __init__(self) -> None:
        self.cells: list[str] = []
        self.lines: list[str] = []
        self.declarations: set[str] = set()
        self._names = 0

    def fresh(self) -> str:
        self._names += 1
        return f"n{self._names}"

    def emit(self, text: str, element: str, width: int = 0) -> Register:
        result = Register(self, "%" + self.fresh(), element, width)
        self.lines.append(f"{result.name} = {text}")
        return result

    def cell(self, kind: str) -> Register:
        cell = Register(self, "%" + self.fresh(), f"{kind}*")
        self.cells.append(f"{cell.name} = alloca {kind}")
        return cell

    def scratch(self, doubles: int) -> Register:
        room = Register(self, "%" + self.fresh(), POINTER)
        self.cells.append(f"{room.name} = alloca double, i64 {doubles}, align 64")
        return room

    def literal(self, number: float, element: str = "double", width: int = 0) -> Register:
        text = "0x" + struct.pack(">d", number).hex() if element == "double" else str(int(number))
        lanes = ", ".join([f"{element} {text}"] * width)
        return Register(self, f"<{lanes}>" if width else text, element, width)

    def zero(self, width: int) -> Register:
        return self.literal(0.0, width=width)

    def call(self, function: str, inputs: Sequence[Register], width: int = 0) -> Register:
        result = vector(width) if width else "double"
        if function.startswith("@"):
            self.declarations.add(
                f"declare {result} {function}({','.join(x.type for x in inputs)})"
            )
        return self.emit(
            f"call {result} {function}({', '.join(map(str, inputs))})", "double", width
        )

    def pack(self, scalars: Sequence[Register]) -> Register:
        packed = Register(self, "poison", "double", len(scalars))
        for lane, scalar in enumerate(scalars):
            text = f"insertelement {packed}, {scalar}, i32 {lane}"
            packed = self.emit(text, "double", len(scalars))
        return packed

    @contextmanager
    def when(self, condition: Register, rarely: bool = False) -> Iterator[None]:
        inside, after = self.fresh(), self.fresh()
        odds = ', !prof !{!"branch_weights", i32 1, i32 1000}' if rarely else ""
        self.lines += [f"br {condition}, label %{inside}, label %{after}{odds}", f"{inside}:"]
        yield
        self.lines += [f"br label %{after}", f"{after}:"]

    @contextmanager
    def loop(self, count: Index) -> Iterator[Index]:
        """Counts from 0 to `count`, which must be at least 1."""
        if count == 1:
            yield 0
            return
        counter, top, after = Variable(self.literal(0, "i64")), self.fresh(), self.fresh()
        self.lines += [f"br label %{top}", f"{top}:"]
        index = counter.get()
        yield index
        following = index + 1
        counter.set(following)
        self.lines += [f"br {following < count}, label %{top}, label %{after}", f"{after}:"]

    def tiles(self, total: int, size: int) -> Iterator[tuple[Index, int]]:
        """(start, size) for the body of a loop over whole tiles, then once more for the rest."""
        if total >= size:
            with self.loop(total // size) as tile:
                yield tile * size, size
        if total % size:
            yield total - total % size, total % size


class Kernel(Code):
    """A kernel being written. Its operands are offsets into `values` and `grads`, or counts."""

    def __init__(self) -> None:
        super().__init__()
        self.values = Register(self, "%values", POINTER)
        self.grads = Register(self, "%grads", POINTER)
        self.tape = Register(self, "%tape", "i32*")
        self._cursor = Variable(self.words(self.tape, 2))
        self._faults: dict[int, Register] = {}

    def words(self, start: Register, count: Index) -> Register:
        count = count if isinstance(count, Register) else f"i64 {count}"
        return self.emit(f"getelementptr i32, {start}, {count}", "i32*")

    def operand(self) -> Register:
        """Read the next word of the tape."""
        cursor = self._cursor.get()
        self._cursor.set(self.words(cursor, 1))
        return cursor.load(element="i32").convert("sext", "i64")

    def operand_list(self, count: Index) -> Callable[[Index], Register]:
        """Step over `count` words, and give a way to read them in any order."""
        start = self._cursor.get()
        self._cursor.set(self.words(start, count))
        return lambda index: self.words(start, index).load(element="i32").convert("sext", "i64")

    def check(self, value: Register) -> None:
        """Stop the tape after this kernel unless `value` is finite."""
        if value.width not in self._faults:
            zero = self.literal(0, "i64", value.width)
            self._faults[value.width] = self.cell(zero.type)
            self.cells.append(f"store {zero}, {self._faults[value.width]}")
        cell = self._faults[value.width]
        fault = (value - value).convert("bitcast", "i64")  # zero, or the bits of a NaN
        cell.store(cell.load(value.width, "i64").binary("or", fault))

    def stop_if(self, condition: Register, status: int) -> None:
        with self.when(condition, rarely=True):
            self.lines += [f"ret i32 {status}", f"{self.fresh()}:"]

    def jump_if(self, condition: Register, words: Register) -> None:
        self._cursor.set(condition.select(self.words(self.tape, words), self._cursor.get()))

    def text(self) -> str:
        for width, cell in self._faults.items():
            self.stop_if(cell.load(width, "i64").compare("ne", 0).any(), 1)
        cursor = self._cursor.get()
        following = cursor.load(element="i32(i32*, double*, double*)*").name
        status = self.emit(
            f"musttail call i32 {following}({cursor}, {self.values}, {self.grads})", "i32"
        )
        body = [*self.cells, *self.lines, f"ret {status}", "}", *sorted(self.declarations)]
        return "\n".join([SIGNATURE + " nounwind {", *body])


def kernel(write: Callable[Options, Kernel]) -> Callable[Options, str]:
    """Turn a function that writes a kernel into one that gives its text, and remembers it."""

    @wraps(write)
    def text(*args: Options.args, **kwargs: Options.kwargs) -> str:
        return write(*args, **kwargs).text()

    return cache(text)  # type: ignore[return-value]
