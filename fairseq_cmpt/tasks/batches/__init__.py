"""Training datasets, with their sampling, noise and augmentation."""
