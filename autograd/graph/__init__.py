"""One account of a computation: its nodes, and the neurons, layers and samples in them."""
