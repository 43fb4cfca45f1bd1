"""`cmpt train`, `cmpt nli train` and `cmpt compare`. Start with `run.py`, which lists the steps of a run."""
