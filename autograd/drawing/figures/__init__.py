"""The parts of the course figures that are no view of a graph."""
