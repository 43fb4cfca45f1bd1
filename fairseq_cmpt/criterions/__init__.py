"""The losses that fairseq registers: `cmpt_joint`, `cmpt_tagging` and `cmpt_classification`."""
