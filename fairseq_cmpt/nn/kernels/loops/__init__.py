"""The kernels' loops, which Numba compiles as this is imported. `library.py` does that once training needs one."""

# ruff: noqa: F401
from fairseq_cmpt.nn.kernels.loops.compiling import use_threads
from fairseq_cmpt.nn.kernels.loops.heads import attention
from fairseq_cmpt.nn.kernels.loops.products import DEPTH, product, round_right
from fairseq_cmpt.nn.kernels.loops.rows import cross_entropy, dropout
from fairseq_cmpt.nn.kernels.loops.vectors import FEATURES, PANEL
