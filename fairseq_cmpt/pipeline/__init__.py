"""`cmpt train`: from corpus folders to a scored model."""
