import argparse
import inspect
import pickle
import re

import numpy as np
import pytest
import torch
from fairseq.data import Dictionary, TokenBlockDataset, data_utils
from fairseq.models.transformer import TransformerConfig
from fairseq.modules.transformer_layer import TransformerEncoderLayerBase
from fairseq.ngram_repeat_block import NGramRepeatBlock
from fairseq.restricted_load import load_restricted
from fairseq.scoring import build_scorer
from fairseq.tasks import FairseqTask
from fairseq.trainer import Trainer
from fairseq.training_guard import TrainingGuard
from fairseq_cli import train

from fairseq_cmpt.support.errors import UserError
from helpers import build_job


@pytest.mark.parametrize("multiple", [1, 8])
def test_batching_keeps_every_sentence_within_the_limits(multiple):
    sizes = np.random.default_rng(0).integers(1, 40, 1013)
    batches = data_utils.batch_by_size(np.arange(1013), sizes.__getitem__, None, 400, 20, multiple)
    assert np.concatenate(batches).tolist() == list(range(1013))
    assert all(len(batch) <= 20 and len(batch) * sizes[batch].max() <= 400 for batch in batches)
    assert all(len(batch) < multiple or len(batch) % multiple == 0 for batch in batches)
    assert len(batches) <= 1013 // 8 + 1


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("none", [[5, 4, 3, 2], [9, 2, 2, 8], [7, 2]]),
        ("eos", [[5, 4, 3, 2], [9, 2], [2], [8, 7, 2]]),
        ("complete", [[5, 4, 3, 2], [9, 2, 2], [8, 7, 2]]),
        ("complete_doc", [[5, 4, 3, 2], [9, 2], [8, 7, 2]]),
    ],
)
def test_token_blocks(mode, expected):
    sentences = [torch.tensor(ids) for ids in ([5, 4, 3, 2], [9, 2], [2], [8, 7, 2])]
    blocks = TokenBlockDataset(sentences, [4, 2, 1, 3], block_size=4, pad=1, eos=2, break_mode=mode)
    assert [blocks[index].tolist() for index in range(len(blocks))] == expected


def test_fairseqs_own_bleu():
    scorer = build_scorer("bleu", Dictionary())
    scorer.add(torch.IntTensor([4, 5, 6, 7, 8, 2]), torch.IntTensor([4, 5, 6, 7, 9, 2]))
    assert scorer.score() == pytest.approx(100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25)


def test_repeated_ngrams_are_blocked():
    tokens = torch.tensor([[2, 5, 6, 5, 1, 1, 1]])
    blocked = NGramRepeatBlock(2)(tokens, torch.zeros(1, 8), bsz=1, beam_size=1, step=3)
    assert blocked.isinf().nonzero().tolist() == [[0, 6]]


def test_the_stock_encoder_layer_is_sound_and_opens_old_checkpoints():
    layer, x = TransformerEncoderLayerBase(TransformerConfig()).eval(), torch.randn(3, 2, 512)
    assert sum(parameter.numel() for parameter in layer.parameters()) == 3_152_384
    before = layer(x, None)
    layer.load_state_dict(layer.state_dict() | {"fc1_weight": torch.zeros(1)})
    assert torch.equal(layer(x, None), before)


class Foreign:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_checkpoints_load_without_running_code(tmp_path):
    torch.save({"args": argparse.Namespace(lr=np.float64(0.5)), "counts": np.arange(3)}, tmp_path / "stock.pt")
    assert load_restricted(tmp_path / "stock.pt", "cpu")["args"].lr == 0.5
    torch.save(Foreign(tmp_path / "ran"), tmp_path / "foreign.pt")
    with pytest.raises(pickle.UnpicklingError):
        load_restricted(tmp_path / "foreign.pt", "cpu")
    assert not (tmp_path / "ran").exists()


def test_training_calls_each_hook_of_the_guard_and_no_other():
    hooks = [name for name in vars(TrainingGuard) if not name.startswith("_")]
    calls = re.findall(r"\.guard\.(\w+)\(", inspect.getsource(train) + inspect.getsource(Trainer))
    assert sorted(calls) == sorted(hooks)


@pytest.mark.parametrize("flag", ["--lora", "--max-seconds", "--check-interval", "--follow", "--dropout-ramp"])
def test_an_unmended_fairseq_refuses_what_needs_the_hooks(data, monkeypatch, flag):
    monkeypatch.delattr(FairseqTask, "guard_training")
    with pytest.raises(UserError, match=f"{flag} needs the fairseq that comes with"):
        build_job(data, f"{flag} 2")
