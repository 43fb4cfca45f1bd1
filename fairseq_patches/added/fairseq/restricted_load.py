"""torch.load that admits only tensors, plain containers and what fairseq itself stores."""

import argparse
from typing import Any

import numpy as np
import torch

_NUMBER_TYPES = [type(np.dtype(code)) for code in "?bBhHiIlLqQefd"]
_BUILDERS = [np.zeros(0).__reduce__()[0], np.float64(0).__reduce__()[0]]
# Files written under NumPy 1 name the same builders by their old module.
_OLD_BUILDERS = [(builder, f"numpy.core.multiarray.{builder.__name__}") for builder in _BUILDERS]
_ALLOWED = [argparse.Namespace, np.ndarray, np.dtype, *_NUMBER_TYPES, *_BUILDERS, *_OLD_BUILDERS]


def load_restricted(file: Any, map_location: Any) -> Any:
    with torch.serialization.safe_globals(_ALLOWED):
        return torch.load(file, map_location=map_location, weights_only=True)
