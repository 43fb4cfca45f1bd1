import pytest
import torch
from fairseq import optim
from torch.nn import functional as F
from torch.testing import assert_close

from helpers import PAD
from reference import Reference, gradients_by_name

WEIGHTS = "--label-smoothing 0.1 --decoder-weight 2 --mlm-weight 0.5 --contrastive-weight 0.3 --mask-rate 0.3"


def unpadded(tokens):
    return [row[row != PAD] for row in tokens]


def multiway_batch(dataset):
    """The toy pairs are multi-way, so the first and the last of these share their Chinese."""
    return dataset.collater([0, 1, 2, 3, 4, len(dataset) // 2])


def reference_loss(reference, sample):
    states = [reference.encode(ids) for ids in unpadded(sample["noisy_tokens"])]
    previous = unpadded(sample["net_input"]["prev_output_tokens"])
    log_probs = torch.cat([reference.log_probs(ids, source) for ids, source in zip(previous, states, strict=True)])
    translation = F.cross_entropy(log_probs, torch.cat(unpadded(sample["target"])), label_smoothing=0.1)

    clean, noisy = (torch.cat(unpadded(ids)) for ids in (sample["net_input"]["src_tokens"], sample["noisy_tokens"]))
    mlm = F.nll_loss(reference.mask_log_probs(torch.cat(states)[clean != noisy]), clean[clean != noisy])

    states += [reference.encode(ids) for ids in unpadded(sample.get("translations", []))]
    vectors, contrastive = [reference.sentence_vector(source) for source in states], 0
    for anchor in range(12):
        related = {0, 5} if anchor % 6 in (0, 5) else {anchor % 6}
        others = [(anchor + 6) % 12, *(other for other in range(12) if other % 6 not in related)]
        cosines = torch.stack([F.cosine_similarity(vectors[anchor], vectors[other], dim=0) for other in others])
        contrastive -= (cosines / 0.05).log_softmax(0)[0] / 12
    return 2 * translation + 0.5 * mlm + 0.3 * contrastive


@pytest.mark.parametrize("directions", ["", "--both-directions"])
def test_the_joint_loss_and_its_gradients_equal_the_reference(build, directions):
    job = build(f"{WEIGHTS} {directions}")
    sample = multiway_batch(job.train)
    loss, sample_size, logs = job.criterion(job.model.double(), sample)
    reference = Reference(job.model.model.state_dict(), heads=4)
    expected = reference_loss(reference, sample)
    assert_close(loss / sample_size, expected)
    assert logs["ntokens"] == (sample["target"] != PAD).sum()

    (loss / sample_size).backward()
    expected.backward()
    for name, gradient in gradients_by_name(job.model.model).items():
        assert_close(gradient, reference.weights[name].grad, atol=1e-10, rtol=1e-8)


def test_fine_tuning_reads_clean_text_and_equals_the_stock_criterion(build):
    job, stock = build("--mlm-weight 0 --contrastive-weight 0"), build("--criterion cross_entropy")
    sample = multiway_batch(job.train)
    loss, _, logs = job.criterion(job.model, sample)
    assert_close(loss, stock.criterion(stock.model, sample)[0])
    assert not {"mlm", "contrastive"} & logs.keys()
    frozen = {name.split(".")[1] for name, weight in job.model.named_parameters() if not weight.requires_grad}
    assert frozen == {"mask_decoder", "similarity_decoder"}


@pytest.mark.parametrize("noise", ["mask", "infill", "delete"])
def test_denoising_has_its_own_losses(build, noise):
    job = build(f"--noise {noise} --mask-rate 0.4", task="cmpt_denoising")
    loss, _, logs = job.criterion(job.model, job.train.collater(list(range(20))))
    assert loss.isfinite()
    assert {"denoising", "mlm", "contrastive", "translation"} & logs.keys() == {"denoising", "mlm"}
    assert (logs["mlm_targets"] > 0) == (noise != "delete")


def test_bf16_stays_close_to_float32(build):
    results = []
    for precision in ("fp32", "bf16"):
        job = build(f"--precision {precision} --both-directions")
        optimizer = optim.build_optimizer(job.cfg.optimizer, job.model.parameters())
        loss, *_ = job.task.train_step(job.train.collater(list(range(32))), job.model, job.criterion, optimizer, 0)
        results.append((loss.item(), torch.cat([weight.grad.flatten() for weight in job.model.parameters()])))
    (exact, exact_gradient), (rounded, gradient) = results
    assert exact != rounded == pytest.approx(exact, rel=0.01)
    assert gradient.dtype == torch.float32
    assert F.cosine_similarity(gradient, exact_gradient, dim=0) > 0.995


def test_our_optimiser_steps_like_fairseqs_adam(build):
    weights = []
    for name in ("cmpt_adamw", "adam"):
        job = build(f"--optimizer {name} --adam-betas '(0.8, 0.9)' --adam-eps 1e-12 --weight-decay 0.1")
        weight = torch.nn.Parameter(torch.arange(4.0))
        optimizer = optim.build_optimizer(job.cfg.optimizer, [weight])
        for scale in (1.0, 30.0, 2.0):
            weight.grad = torch.tensor([scale, -1, 2, 0.5])
            optimizer.multiply_grads(0.5)
            norm = optimizer.clip_grad_norm(3)
            optimizer.step()
        weights.append((weight, norm))
    assert_close(*weights)
