"""Batches for training: sampling, noise and memory-mapped sentences."""
