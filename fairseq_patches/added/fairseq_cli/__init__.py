"""Every fairseq command starts here, before torch loads OpenMP and reads its settings."""

import os
from importlib.util import find_spec

if not find_spec("torch"):
    from fairseq_cmpt.support.errors import FULL_INSTALL

    raise SystemExit(f"error: torch is not installed; this needs the full install: {FULL_INSTALL}")

# An idle thread would spin for milliseconds. Beside other work, it then takes the core from the one that it waits for.
if "OMP_WAIT_POLICY" not in os.environ:
    os.environ.setdefault("GOMP_SPINCOUNT", "1500")
