"""Which nodes run together, where their numbers live, and the two passes as a tape of calls."""
