"""A graph laid out as a scene: by operation, by neuron or by layer."""
