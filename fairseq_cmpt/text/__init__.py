"""Lines, languages and the vocabulary."""
