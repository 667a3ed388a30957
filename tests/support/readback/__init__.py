"""Read what a student sees, and check its mathematics.

A reader (`forms`, `slides`, `pictures`) turns a saved file into lines like `v = x/y = 3/2 = 1.5`.
`arithmetic` works out every side of each line, taking the names from `examples`, where the engine
gives their numbers. None of this imports a printer, so a fault in one cannot cancel itself.

A new kind of walkthrough is a function in `examples.EXAMPLES`, a new form is a row of
`forms.FORMS`, and a new sign or function belongs in `arithmetic`.
"""
