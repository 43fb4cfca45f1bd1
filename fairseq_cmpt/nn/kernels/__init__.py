"""The C kernels of training on a CPU, and their compiling."""
