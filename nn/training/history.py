"""What `fit` returns."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(repr=False)
class History:
    """A number for each epoch.

    loss             what training minimised, penalties included, as it was before each step
    validation_loss  the mean loss on the validation data after the epoch; empty without any
    """

    loss: list[float] = field(default_factory=list)
    validation_loss: list[float] = field(default_factory=list)

    def plot(self, **options: Any) -> Any:
        """The loss curves, as a matplotlib figure."""
        from stepgrad.nn.diagnostics.plots import plot_loss

        return plot_loss(self, **options)

    def summary(self) -> str:
        curves = (("loss", self.loss), ("validation loss", self.validation_loss))
        return ", ".join(f"{name} {curve[-1]:.4g}" for name, curve in curves if curve)

    def __repr__(self) -> str:
        return f"History({len(self.loss)} epochs{', ' if self.loss else ''}{self.summary()})"
