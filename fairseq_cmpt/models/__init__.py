"""fairseq's view of the network."""
