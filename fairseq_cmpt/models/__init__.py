"""What fairseq registers around the network: architectures, optimisers, the learning-rate schedule and the search."""
