"""Turns minutes into updates, by timing a few real ones."""

import logging
import time
from itertools import chain, count, islice
from typing import NoReturn

import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer

from fairseq_cmpt.pipeline.stages import Stage, threads_each
from fairseq_cmpt.support.errors import UserError

_WARM_UP_UPDATES, _MIN_TIMED_UPDATES = 2, 3
_MAX_SECONDS = 20
# The rest goes on starting, validating and saving.
_SHARE_SPENT_ON_UPDATES = 0.9


def updates_within(seconds: float, stage: Stage) -> int:
    per_update = _seconds_per_update(stage, patience=min(seconds / 30, _MAX_SECONDS))
    return max(1, round(_SHARE_SPENT_ON_UPDATES * seconds / per_update))


def _seconds_per_update(stage: Stage, patience: float) -> float:
    logging.getLogger("fairseq_cmpt.tasks").setLevel(logging.ERROR)  # the stage itself will say it all
    arguments = [*stage.arguments(updates=1000, warm=False), "--distributed-world-size", "1"]
    parser = options.get_training_parser()
    parser.error = _refuse_flags  # in place of pages of usage
    cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(parser, arguments))
    # Processes on a CPU share its cores, and each takes a batch of its own.
    torch.set_num_threads(threads_each(stage.processes) if stage.processes > 1 else torch.get_num_threads())
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    batches = chain.from_iterable(trainer.get_train_iterator(epoch).next_epoch_itr() for epoch in count(1))

    def update() -> None:
        trainer.train_step(list(islice(batches, cfg.optimization.update_freq[0])))

    for _ in range(_WARM_UP_UPDATES):
        update()
    start, timed = time.perf_counter(), 0
    while timed < _MIN_TIMED_UPDATES or time.perf_counter() - start < patience:
        update()
        timed += 1
    return (time.perf_counter() - start) / timed


def _refuse_flags(message: str) -> NoReturn:
    raise UserError(f"fairseq-train: {message}; see fairseq-train --help")
