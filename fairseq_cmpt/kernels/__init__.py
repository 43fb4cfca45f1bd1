"""Kernels in C, compiled at their first use. Without them, torch and NumPy do the same with their own operations."""
