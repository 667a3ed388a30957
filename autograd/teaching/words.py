"""What walkthroughs say. They have a `words.toml` of their own."""

from stepgrad.autograd.notation import words


class Words(words.Words):
    package = "stepgrad.autograd.teaching"
