"""What mathematicians leave out: the * of 2x, and the abs of |x|.

It is put in where there is one reading. Where there are two, the error spells out both.
"""

from collections.abc import Container

from stepgrad.autograd.reading.known_names import PI, function_named
from stepgrad.autograd.reading.tokens import BRACKETS, POWERS, FormulaError, Token

_CLOSING = tuple(BRACKETS.values())


def _ends_factor(token: Token) -> bool:
    return token.is_operand or token in _CLOSING


def _starts_factor(token: Token) -> bool:
    return token.is_operand or token in BRACKETS


def without_bars(tokens: list[Token], names: Container[str]) -> list[Token]:
    """A bar closes if it can, and otherwise opens. `names` are those that have a value."""
    done: list[Token] = []
    opened: list[tuple[Token, bool]] = []  # each bar or bracket, and if it follows a function
    doubtful: Token | None = None  # a bar that closed, but could have opened a factor
    for token, after in zip(tokens, [*tokens[1:], Token("")], strict=True):
        if token != "|":
            if token in BRACKETS:
                opened.append((token, False))
            elif token in _CLOSING and (last := opened.pop()[0]) == "|":
                raise FormulaError("the bar '|' is never closed", last)
            done.append(token)
            continue
        follows = bool(done) and _ends_factor(done[-1])
        is_input = follows and done[-1] not in names and bool(function_named(done[-1]))
        if follows and not is_input and opened and opened[-1][0] == "|":
            first, is_input = opened.pop()
            if is_input and after in POWERS:
                raise FormulaError("what has the power? Write f(|x|^2) or f(|x|)^2", first, after)
            done += map(token.beside, "))" if is_input else ")")
            doubtful = first if _starts_factor(after) else None
        elif follows and not is_input and doubtful:
            message = "these bars pair up in two ways; write abs(...) for one pair"
            raise FormulaError(message, doubtful, token)
        else:
            opened.append((token, is_input))
            done += map(token.beside, ["("] * is_input + ["abs", "("])
    if opened:
        raise FormulaError("the bar '|' is never closed", opened[-1][0])
    return done


class Products:
    """`variables` were given a number, and `results` were named by an earlier statement."""

    def __init__(
        self, tokens: list[Token], variables: Container[str], results: Container[str]
    ) -> None:
        self.tokens, self.variables, self.results = tokens, variables, results
        self.partner: dict[int, int] = {}
        opened = []
        for at, token in enumerate(tokens):
            if token in BRACKETS:
                opened.append(at)
            elif token in _CLOSING:
                self.partner[at] = first = opened.pop()
                self.partner[first] = at
        self.bare = {x for at, x in enumerate(tokens) if x.is_name and self._at(at + 1) != "("}

    def spelled_out(self) -> list[Token]:
        done = []
        for at, token in enumerate(self.tokens):
            done.append(token)
            meet = _ends_factor(token) and _starts_factor(self._at(at + 1))
            if meet and not self._is_call(at) and not self._is_index(at):
                self._check_neighbours(token, self._at(at + 1))
                self._check_one_reading(at)
                done.append(Token("*", token.end, token.end))
        return done

    def _at(self, at: int) -> Token:
        return self.tokens[at] if 0 <= at < len(self.tokens) else Token("")

    def _has_value(self, name: str) -> bool:
        return name in self.variables or name in self.results or name in PI

    def _is_call(self, at: int) -> bool:
        """x(1 − x) is a product. After f = x^2, f(2) is left for the reader to ask about."""
        name = self._at(at)
        if not name.is_name or self._at(at + 1) != "(":
            return False
        if function_named(name):
            return True
        if name in self.results:
            return name not in self.tokens[at + 1 : self.partner[at + 1]]
        return not self._has_value(name) and name not in self.bare

    def _is_index(self, at: int) -> bool:
        """The [0] of softmax(a, b)[0]."""
        before = self._at(self.partner.get(at, 0) - 1)
        return self._at(at + 1) == "[" and function_named(before) == "softmax"

    def _check_neighbours(self, left: Token, right: Token) -> None:
        if left.is_name and right in ("[", "{"):
            message = f"{left}{right}...{BRACKETS[right]} is not supported; use (...)"
        elif left.is_name and function_named(left) and not self._has_value(left):
            # In `sin 2x` or `sin x^2`, only the writer knows where the input ends.
            inside = right if right is self.tokens[-1] else "..."
            message = f"{left} needs brackets: write {left}({inside})"
        elif left.is_number and right.is_number:
            message = "write a number without spaces, and a product with *"
        elif right.is_number:  # a pasted power often loses its height
            message = f"is {right} a factor or a power here? Write *{right} or ^{right}"
        elif left.is_name and left[:2].isalpha() and left[1:] and not self._has_value(left):
            message = f"is {left} a function? A function needs brackets, and a product needs *"
        else:
            return
        raise FormulaError(message, left, right)

    def _first_of(self, last: int) -> int:
        """Where the name, number, bracket or call that ends at `last` begins."""
        first = self.partner[last] if self._at(last) in _CLOSING else last
        return first - self._is_call(first - 1)

    def _last_of(self, first: int) -> int:
        """Where the factor that begins at `first` ends, with its powers."""
        while True:
            first += self._is_call(first)
            last = self.partner[first] if self._at(first) in BRACKETS else first
            if self._at(last + 1) not in POWERS:
                return last
            first = last + 2 + (self._at(last + 2) in ("+", "-"))

    def _check_one_reading(self, at: int) -> None:
        """1/2x is half of x to some readers and 1/(2x) to others. So with e^2x."""
        last = at
        while True:
            first = self._first_of(last)
            sign = first - 1
            while self._at(sign) in ("+", "-"):
                sign -= 1
            if self._at(sign) not in ("/", *POWERS):
                return
            # A space ends the exponent in x^2 y and in e^x sin(x), but perhaps not in e^2 x.
            is_spaced = self._at(at).end < self._at(at + 1).start
            is_clear = self._at(first).is_number and self._at(sign - 1) != "e"
            is_closed = self._at(first) in BRACKETS
            is_closed |= is_spaced and (is_clear or self._is_call(at + 1))
            if self._at(sign) == "/" or not is_closed:
                break
            last = sign - 1
        start, end = max(self._first_of(sign - 1), 0), self._last_of(at + 1) + 1
        cuts = (start, sign + 1), (sign + 1, at + 1), (at + 1, end)
        a, b, c = ("".join(self.tokens[i:j])[:40] for i, j in cuts)
        raise FormulaError(
            f"does {a}{b}{c} mean ({a}{b})*{c} or {a}({b}*{c})? Write one of these",
            *self.tokens[start:end],
        )
