"""Scores of translation, retrieval and NLI, their confidence intervals, and the HTML pages of error analysis."""
