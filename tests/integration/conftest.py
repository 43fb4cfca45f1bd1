import shlex
from types import SimpleNamespace

import pytest
import torch
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf

from helpers import TOY_MODEL


@pytest.fixture
def build(data):
    """Sets up what `fairseq-train` would, from its flags."""

    def build(flags="", task="cmpt_translation", folder=data):
        arguments = shlex.split(f"{folder} {TOY_MODEL} --task {task} {flags}")
        cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), arguments))
        torch.manual_seed(0)
        task = tasks.setup_task(cfg.task)
        model, criterion = task.build_model(cfg.model), task.build_criterion(cfg.criterion)
        for split in ("train", "valid"):
            task.load_dataset(split)
        return SimpleNamespace(cfg=cfg, task=task, model=model, criterion=criterion, **task.datasets)

    return build
