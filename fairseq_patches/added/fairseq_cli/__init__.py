"""Every fairseq command starts here, before torch loads OpenMP and reads its settings."""

import os

# An idle thread would spin for milliseconds. Beside other work, it then takes the core from the one that it waits for.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1500")
