"""Sends the whole job a signal at an exact moment, however busy the machine is.

CMPT_TEST_SIGNAL holds the signal, how many updates of this process to let pass, and the moment after them: `save` for
the middle of the next save, or a count of Python's calls and returns.
"""

import os
import sys
from itertools import count

from fairseq.trainer import Trainer

number, updates, moment = os.environ["CMPT_TEST_SIGNAL"].split()
train_step, steps, events = Trainer.train_step, count(), count()


def send():
    os.killpg(0, int(number))


def send_with_half_written(descriptor):
    os.ftruncate(descriptor, os.fstat(descriptor).st_size // 2)
    send()


def count_event(*_):
    if next(events) == int(moment):
        sys.setprofile(None)
        send()


def watched_step(*arguments, **options):
    if next(steps) == int(updates):
        if moment == "save":
            os.fsync = send_with_half_written
        else:
            sys.setprofile(count_event)
    return train_step(*arguments, **options)


Trainer.train_step = watched_step
os.register_at_fork(after_in_child=lambda: sys.setprofile(None))  # a loader does not count
