"""Natural language inference: reading pairs, preparing them, training and classifying."""
