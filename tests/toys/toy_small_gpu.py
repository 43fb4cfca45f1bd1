"""`python toy_small_gpu.py MEGABYTES FLAGS` is `fairseq-train FLAGS` with that much GPU memory for the last rank."""

import os
import sys

import torch
from fairseq_cli.train import cli_main

allowed, rank = float(sys.argv.pop(1)) * 1e6, int(os.environ.get("RANK", 0))
if rank == int(os.environ.get("WORLD_SIZE", 1)) - 1:
    gpu = rank % torch.cuda.device_count()
    share = allowed / torch.cuda.get_device_properties(gpu).total_memory
    torch.cuda.set_per_process_memory_fraction(min(share, 1.0), gpu)
cli_main()
