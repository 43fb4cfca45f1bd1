"""The kernels of training on a CPU, as operations on tensors."""
