"""The network and its losses, in plain PyTorch."""
