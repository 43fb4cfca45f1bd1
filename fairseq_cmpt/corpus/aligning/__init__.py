"""Pairs the sentences of translated documents, and finds the pairs of a corpus that do not translate each other.

Every score is a log-likelihood ratio against unrelated text. A bead (Brown et al., 1991) is a run of clauses on one
side with its translation on the other, as a row of four numbers: the start and the end on each side.
"""
