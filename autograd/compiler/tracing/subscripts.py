"""Lets a function under `jit` say `table[token]`, where the token is one of its arguments.

Python never tells an index which list it is for. So for the length of the trace, the user's
functions run as compiled from their own source with each `a[b]` made a call of `_subscript`.
"""

import ast
import linecache
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from copy import deepcopy
from functools import lru_cache
from types import CodeType, FunctionType
from typing import Any, NoReturn

from stepgrad.autograd.compiler.tracing.trace import Traced, TraceError
from stepgrad.autograd.functions import pick
from stepgrad.autograd.machinery.base import number_of
from stepgrad.autograd.value import Value

_PLACEHOLDER = "<stepgrad's subscript>"  # a constant that `_subscript` then replaces


class Token(Value):
    """An argument of such a function when it really runs."""

    def __index__(self) -> int:
        if not number_of(self).is_integer():
            raise TypeError(f"{number_of(self)} is not a whole number")
        return int(number_of(self))


class _Row(list[Any]):
    """Stands for whichever row is looked up, so a change to it would reach no real row."""

    def _refuse(self, *_: Any, **__: Any) -> NoReturn:
        raise TraceError("it changes a row that it has looked up, which compiled code cannot do")

    append = extend = insert = remove = pop = clear = sort = reverse = _refuse
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse


def _subscript(options: Any, index: Any) -> Any:
    if type(index) is Traced and type(options) in (list, tuple, _Row) and options:
        tracer = index.tracer
        if index.at < len(tracer.program.arguments):  # they come first
            if not isinstance(options[0], Iterable):
                return pick(options, index)
            if {*map(type, options)} == {list} and tracer.columns(options):
                return _Row(pick(options, index))
    return options[index]


@contextmanager
def following_subscripts(functions: Iterable[FunctionType]) -> Iterator[None]:
    """A function whose source is missing, or has been edited since, is left as it is."""
    swapped = []
    try:
        for function in set(functions):
            code = function.__code__
            source = "".join(linecache.getlines(code.co_filename, function.__globals__))
            twin = _rewritten(code, code.co_filename, source)
            swapped.append((function, code, twin))
            function.__code__ = twin
        yield
    finally:
        for function, code, twin in swapped:
            if function.__code__ is twin:  # any other change is for the watch to find
                function.__code__ = code


@lru_cache(maxsize=1024)
def _rewritten(code: CodeType, file: str, source: str) -> CodeType:
    with suppress(SyntaxError):
        statements = ast.parse(source).body
        own = [x for x in statements if (x.end_lineno or 0) >= code.co_firstlineno][:1]
        for body in own, statements:  # a notebook compiles each statement alone
            plain = ast.Module(body, [])
            found = _all_code(compile(plain, file, "exec", dont_inherit=True))
            if code in found:
                changed = ast.fix_missing_locations(_Calls().visit(deepcopy(plain)))
                twins = _all_code(compile(changed, file, "exec", dont_inherit=True))
                if len(twins) == len(found):
                    return _filled_in(twins[found.index(code)])
    return code


class _Calls(ast.NodeTransformer):
    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        no_token = isinstance(node.slice, (ast.Slice, ast.Tuple, ast.Constant))
        if no_token or not isinstance(node.ctx, ast.Load):
            return node
        function = ast.Attribute(ast.Constant(_PLACEHOLDER), "__call__", ast.Load())
        return ast.copy_location(ast.Call(function, [node.value, node.slice], []), node)


def _all_code(code: CodeType) -> list[CodeType]:
    return [
        code,
        *(x for inner in code.co_consts if type(inner) is CodeType for x in _all_code(inner)),
    ]


def _filled_in(code: CodeType) -> CodeType:
    constants = [_filled_in(x) if type(x) is CodeType else x for x in code.co_consts]
    filled = [_subscript if type(x) is str and x == _PLACEHOLDER else x for x in constants]
    return code.replace(co_consts=tuple(filled))
