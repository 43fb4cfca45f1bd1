"""What the encoder does without the decoder: sentence vectors, mining and filling masks."""
