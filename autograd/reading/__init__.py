"""The reader of typed text: formulas, and answers to mark. `stepgrad.formula` exports it."""
