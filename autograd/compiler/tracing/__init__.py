"""What a function does, as a flat program, and the checks that this is all that it does."""
