"""How mathematics is written: one tree for formulas, with its numbers and words."""
