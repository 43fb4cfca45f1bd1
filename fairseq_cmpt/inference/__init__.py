"""What `fairseq_cmpt.load` returns."""
