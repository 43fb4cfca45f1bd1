"""`cmpt update`: a finished run learns corrections, while it replays its own data."""
