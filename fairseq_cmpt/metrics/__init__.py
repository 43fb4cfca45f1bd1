"""Translation and retrieval scores."""
