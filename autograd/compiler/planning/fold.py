"""Folds chains of `+` into one `total`, or into one `dot` where the terms are products.

`sum(w * x for ...) + b` then compiles as well as `dot(w, x, b)` does.
"""

from dataclasses import replace

from stepgrad.autograd import table
from stepgrad.autograd.compiler.tracing.program import Instruction, Program

_UNUSED = Instruction(None)


def fold_sums(program: Program) -> Program:
    instructions = list(program.instructions)
    sums = {at for at, instruction in enumerate(instructions) if instruction.rule is table.add}
    if not any(instructions[at].inputs[0] in sums for at in sums):
        return program
    uses = program.uses()

    def only_a_step(at: int, rule: object) -> bool:
        return instructions[at].rule is rule and uses[at] == 1 and instructions[at].guard is None

    for last in sorted(sums, reverse=True):
        if instructions[last].rule is not table.add or instructions[last].guard is not None:
            continue
        links, terms = [last], []
        while only_a_step((inputs := instructions[links[-1]].inputs)[0], table.add):
            links.append(inputs[0])
            terms.append(inputs[1])
        if len(links) == 1:
            continue
        terms = [*inputs, *reversed(terms)]
        products = [at for at in terms if only_a_step(at, table.mul)]
        rest = [at for at in terms if not only_a_step(at, table.mul)]
        rest = [at for at in rest if program.constants.get(at) != 0]  # `sum` starts from 0
        if products and len(rest) <= 1:
            xs, ys = zip(*[instructions[at].inputs for at in products], strict=True)
            instructions[last] = Instruction(table.dot, (*xs, *ys, *rest))
            links += products
        else:
            instructions[last] = Instruction(table.total, tuple(terms))
        for at in links[1:]:
            instructions[at] = _UNUSED
    return replace(program, instructions=instructions)
