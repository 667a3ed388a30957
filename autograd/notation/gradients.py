"""A gradient in each course's notation: ∂L/∂z, Ng's dz, the adjoint z̄ and Nielsen's δ.

Steps and views write `derivative(L, z)` or `Z.gradient`, and these are exchanged afterwards, when
every name is known. A local derivative is always a fraction.
"""

from collections.abc import Container, Iterable
from unicodedata import normalize

from stepgrad.autograd.notation import tree
from stepgrad.autograd.notation.as_text import math_text
from stepgrad.autograd.notation.convention import in_force
from stepgrad.autograd.notation.tree import Derivative, Gradient, Marked, Math, Name


class GradientSymbols:
    """Gives each gradient of `output` a symbol that nothing else has; failing that, a fraction.

    names  all that are in use
    inner  those whose gradient is a δ. Nielsen keeps fractions for the others
    """

    def __init__(
        self, notation: str, output: Name, names: Iterable[Name] = (), inner: Container[str] = ()
    ) -> None:
        self.notation, self.output, self.inner = notation, output, inner
        self.taken = {_as_read(name) for name in names}
        self.symbols: dict[Name, Math] = {}

    def of(self, variable: Name) -> Math:
        if variable not in self.symbols:
            free = (x for x in self._short(variable) if _as_read(x) not in self.taken)
            if short := next(free, None):
                self.taken.add(_as_read(short))
            self.symbols[variable] = short or tree.derivative(self.output, variable)
        return self.symbols[variable]

    def _short(self, variable: Name) -> list[Name]:
        text, layer = variable.text, variable.layer
        if tree.operand(variable) is not variable or " " in text:  # d(a*b) reads as a product
            return []
        stem = variable.split()[0]
        if self.notation == "d":
            return [Name(f"d{text}", layer)]
        if self.notation == "bar" and not {tree.BAR, tree.LONG_BAR} & {*text}:
            bar = tree.BAR if len(stem) == 1 else tree.LONG_BAR
            return [Name("".join(letter + bar for letter in stem) + text[len(stem) :], layer)]
        if self.notation == "delta" and (text == "Z" or str(variable) in self.inner):
            is_sum = stem in ("z", "Z") or text.startswith("a[")  # a linear neuron's a is its z
            plain = [Name(f"δ{text[1:]}", layer)] if is_sum else []
            return [*plain, Name(f"δ_{text}", layer)]
        return []

    def rewritten(self, math: Math) -> Math:
        match math:
            case Gradient(variable=Name() as variable):
                return self.of(variable)
            case Derivative(of=of, by=by):
                return self.of(by) if of == self.output else math
            case Marked("local", _):
                return math
        return tree.mapped(self.rewritten, math)


def _as_read(name: Name) -> str:
    """x̄ and x̅ look alike, and so do ā typed as one character and as two."""
    return normalize("NFD", str(name)).replace(tree.LONG_BAR, tree.BAR)


def in_notation(math: Math) -> Math:
    """For a picture, where only matrices and a neuron's z and a have gradients with names."""
    convention = in_force()
    if convention.notation is None:
        return math
    output = Name(convention.output)
    return GradientSymbols(convention.notation, output, [output], {"z"}).rewritten(math)


def gradient_text(variable: str, is_sum: bool) -> str:
    """For a neuron's "z" or "a". Without an activation, its a is the weighted sum."""
    variable = "z" if is_sum and in_force().notation == "delta" else variable
    return math_text(in_notation(Name(variable).gradient))
