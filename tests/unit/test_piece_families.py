from copy import deepcopy

import pytest
import torch
from torch.testing import assert_close

from fairseq_cmpt.models.optimizers import Muon, MuonConfig
from fairseq_cmpt.nn.families import Families
from fairseq_cmpt.nn.roles import WeightRole, role_of
from helpers import build_job

TEXTS = ["", " Haus", "haus", " dom", "文件", "文", " q", " xyz"]
LEXICON = torch.tensor([3, 3, 7]), torch.tensor([1, 6, 6]), torch.tensor([0.95, 0.05, 1.0])


def table_with_families():
    weight = torch.nn.Parameter(torch.zeros(len(TEXTS), 4))
    WeightRole(families=Families(TEXTS, *LEXICON)).give_to(weight)
    return weight


def test_pieces_are_related_by_letters_ideographs_and_likely_translations():
    families = Families(TEXTS, *LEXICON)
    related = families.to_pieces(families.of_pieces(torch.eye(len(TEXTS)))).triu(1).nonzero().tolist()
    assert related == [[1, 2], [1, 3], [4, 5], [6, 7]]


def test_a_family_learns_as_a_vector_that_is_added_to_its_pieces():
    ours = table_with_families()
    members = role_of(ours).families.of_pieces(torch.eye(len(TEXTS))).T
    own, shared = (torch.zeros(size, 4, requires_grad=True) for size in members.shape)
    muon = Muon(MuonConfig(lr=[0.1]), [ours])
    adam = torch.optim.Adam([{"params": [own], "lr": 0.03}, {"params": [shared], "lr": 0.07}], betas=(0.9, 0.98))
    torch.manual_seed(0)
    for factor in (0.1, 3, 1):
        ours.grad = torch.randn_like(ours)
        adam.zero_grad()
        (own + members @ shared).backward(factor * ours.grad)
        muon.multiply_grads(factor)
        muon.step()
        adam.step()
    assert_close(ours, own + members @ shared)


def test_it_resumes_exactly():
    weights, gradients = [table_with_families(), table_with_families()], torch.randn(2, len(TEXTS), 4)
    first, resumed = (Muon(MuonConfig(lr=[0.1]), [weight]) for weight in weights)
    weights[0].grad = gradients[0]
    first.step()
    weights[1].data.copy_(weights[0])
    resumed.load_state_dict(deepcopy(first.state_dict()))
    for weight, optimizer in zip(weights, (first, resumed), strict=True):
        weight.grad = gradients[1].clone()
        optimizer.step()
    assert torch.equal(*weights)


def test_pieces_with_nothing_in_common_learn_alone():
    weight, nothing = torch.nn.Parameter(torch.zeros(2, 4)), torch.empty(0, dtype=torch.long)
    WeightRole(families=Families(["a", "b"], nothing, nothing, nothing.double())).give_to(weight)
    weight.grad = torch.tensor([[1.0], [0.0]]).repeat(1, 4)
    Muon(MuonConfig(lr=[0.1]), [weight]).step()
    assert weight[:, 0].tolist() == pytest.approx([-0.03, 0])


@pytest.mark.parametrize(("flags", "has_families"), [("--piece-families", True), ("", False)])
def test_the_flag_gives_the_embeddings_families(data, flags, has_families):
    job = build_job(data, f"--optimizer cmpt_muon {flags}")
    assert bool(role_of(job.model.model.shared.weight).families) == has_families
