"""What the core needs and a first reading does not: modes, comparisons, errors and copying."""
