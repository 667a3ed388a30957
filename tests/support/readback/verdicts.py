"""Read one form of one example, and hold it to the engine's numbers."""

from functools import cache

from readback.arithmetic import check, sides_of
from readback.examples import EXAMPLES, IN_WORDS
from readback.forms import FORMS
from readback.pictures import PICTURES


@cache
def example_named(name):
    return (EXAMPLES | IN_WORDS)[name]()


def check_form(example, form, folder):
    lines = FORMS[form](example.walk, folder)
    check(lines, example.symbols, example.finals)
    # A reader that passed over an equation or a side would otherwise pass over its faults.
    equations = [x for step in example.walk.steps for x in step.equations]
    assert [len(sides_of(x)) for x in lines] == [1 + len(x.sides) for x in equations]


def check_picture(example, svg=None):
    lines = PICTURES[example.walk.detail](svg or example.walk.picture.svg, example.output)
    check(lines, example.symbols)
    assert example.finals.keys() <= {sides_of(line)[0] for line in lines}
    for name, number in example.finals.items():  # no running sum will do here
        shown = [line for line in lines if sides_of(line)[0] == name]
        check(shown, example.symbols, {name: number})
