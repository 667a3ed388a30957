"""From typed text to Values: `parse("3x^2", {"x": 2}).output`.

It needs only the standard library, and its messages suit any place where a formula is typed.
"""

from stepgrad.autograd.reading.building import Formula, parse
from stepgrad.autograd.reading.tokens import FormulaError
from stepgrad.autograd.reading.values import split_values

__all__ = ["Formula", "FormulaError", "parse", "split_values"]
