"""A training clock on which the start takes a second, and each update an eighth. Update 5 stalls for a second more."""

from fairseq_cmpt.tasks.pacing import Pacer

now, after_update = 1.0, Pacer.after_update


def ticking(pacer, updates, epoch):
    global now
    now += 1.125 if updates == 5 else 0.125
    return after_update(pacer, updates, epoch)


Pacer.clock, Pacer.after_update = staticmethod(lambda: now), ticking
