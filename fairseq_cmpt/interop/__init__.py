"""Weights on disk: model folders, checkpoints and exports."""
