"""Checks what a model wrote against its source, and repairs it. `repairer.py` tells the whole way."""
