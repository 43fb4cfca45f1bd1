"""Measures every figure that the docs quote. Start at `experiments.py`, the table, and `scoreboard.py`, its runner."""
