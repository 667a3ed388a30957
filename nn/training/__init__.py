"""`fit` and `predict`, with an eager engine and a compiled one."""
