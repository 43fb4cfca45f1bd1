"""How much training a run, or one of its stages, may have."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Budget:
    """With neither limit, training goes on until valid stops improving."""

    updates: int | None = None
    seconds: float | None = None

    @property
    def is_open(self) -> bool:
        return self.updates is None and self.seconds is None

    def share_spent(self, updates: int, seconds: float) -> float:
        """From 0 to 1 and beyond. An open budget is never spent."""
        return max(updates / self.updates if self.updates else 0, seconds / self.seconds if self.seconds else 0)

    def part(self, share: float, updates_done: int, seconds_done: float) -> "Budget":
        """This share of what is left. It always allows one update."""
        return Budget(
            self.updates and max(round(share * (self.updates - updates_done)), 1),
            self.seconds and max(round(share * (self.seconds - seconds_done), 2), 0.01),
        )

    def __str__(self) -> str:
        if self.updates:
            return f"{self.updates:,} updates"
        return duration(self.seconds) if self.seconds else "until valid stops improving"


def duration(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 90 else f"{seconds / 60:,.1f} minutes"
