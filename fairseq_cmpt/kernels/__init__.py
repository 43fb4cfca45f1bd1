"""Training kernels in C, compiled at their first use. Without them, `nn` does the same with torch's operations."""
