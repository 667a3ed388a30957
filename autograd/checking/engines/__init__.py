"""Checks of someone's own engine, with stepgrad as the reference.

engine        finds out how the class is used, and runs a program on it
forms         the operations to look for, such as `2 - x`, and the numbers to try them at
programs      small graphs: their source text, and their right values and gradients
trials        runs a program, and compares
operations    tries each operation: alone, in a chain, and with a shared input
shared_nodes  tries larger graphs, made of the operations that passed
explanations  says what explains a failure
blame         finds the one method behind failures in several
remarks       what is worth a note, but is no failure
results       what the user gets
engine_check  `check_engine`, which does all this in turn

sources, loading, worker and submissions take the class from a file, in a process of its own.
"""
