"""One rank's error ends all ranks. Under NCCL the others would wait in a collective, where no signal reaches them."""

import atexit
import os
import sys
import threading
import time
from contextlib import suppress
from typing import Any

from torch import distributed as dist

_KEY, _POLL_SECONDS = "cmpt/failed_rank", 0.5


def end_ranks_together() -> None:
    """Ranks tell one another through the store at which they met, which works while a collective is stuck."""
    store, rank = dist.distributed_c10d._get_default_store(), dist.get_rank()
    usual_hook, is_ending = sys.excepthook, threading.Event()

    def watch() -> None:
        with suppress(RuntimeError):  # the store ends with the first rank, or with torchrun
            while not is_ending.wait(_POLL_SECONDS):
                if store.check([_KEY]):
                    print(f"rank {rank} ends, because rank {store.get(_KEY).decode()} failed", file=sys.stderr)
                    os._exit(1)

    def hook(*error: Any) -> None:
        is_ending.set()
        usual_hook(*error)
        sys.stdout.flush()
        with suppress(RuntimeError):
            store.set(_KEY, str(rank))
        time.sleep(2 * _POLL_SECONDS)  # the store may be this rank's
        os._exit(1)  # an orderly exit would wait for the collectives

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    sys.excepthook = hook
    atexit.register(watcher.join, _POLL_SECONDS)
    atexit.register(is_ending.set)  # runs first
