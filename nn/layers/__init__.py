"""The layers beyond `Neuron`, `Layer` and `MLP`."""
