"""What training reads: datasets, and the noise and augmentation that make each epoch differ."""
