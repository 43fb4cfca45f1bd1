import pytest
import torch
from fairseq.data import Dictionary
from fairseq.search import BeamSearch

from fairseq_cmpt.models.generator import BlockwiseBeamSearch


@pytest.mark.parametrize("step", [0, 2])
@pytest.mark.parametrize(("beam", "pieces"), [(1, 1000), (5, 1024), (5, 1025), (5, 100)])
def test_blockwise_search_finds_what_fairseqs_finds(step, beam, pieces):
    torch.manual_seed(0)
    lprobs, scores = torch.randn(7, beam, pieces), torch.randn(7, beam, step)
    lprobs[0, :, -1] += 9
    lprobs[1, 0, 64:80] += 9
    lprobs[:, :, :2] = -torch.inf
    ours, theirs = (kind(Dictionary()).step(step, lprobs, scores) for kind in (BlockwiseBeamSearch, BeamSearch))
    torch.testing.assert_close(ours, theirs, atol=0, rtol=0)
