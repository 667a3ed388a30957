"""The Network tab. The page holds the whole of a run, so each request starts from what it is sent.

settings  what can be chosen, the data sets, and the presets
run       a network in training: read from a request, stepped, and written back
measures  each layer's gradient, and what each neuron computes across the plane
code      Python that gives the same numbers
tab       the handler
"""
