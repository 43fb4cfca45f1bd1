"""Dropout and target splitting ease off as the learning rate runs out, whoever loads the batches."""

from fairseq_cmpt.saved.migrations.release_1 import read_records
from helpers import TOY_MODEL
from training import train

# Nothing is learnt, so a loss differs only by the noise of its own update.
FLAGS = (
    f"{TOY_MODEL} --task cmpt_translation --mlm-weight 0 --contrastive-weight 0 --batch-size 64 --optimizer sgd --lr 0 "
    "--stop-min-lr -1 --lr-scheduler cmpt_hold --max-update 12 --earlier-passes 60 --log-interval 1 --no-save "
    "--disable-validation"
)


def logged(name, data, folder, flags):
    log = train(f"{data} {FLAGS} {flags}", folder)
    return [float(row[name]) for row in read_records(log.encode().splitlines()) if name in row]


def test_targets_are_split_less_late_in_the_decay(data, tmp_path):
    flags = "--target-splitting 0.3 --decay-share"
    held = logged("wpb", data, tmp_path / "held", f"{flags} 0")
    eased = logged("wpb", data, tmp_path / "eased", f"{flags} 0.5 --num-workers 1")
    assert len(held) == 12
    assert eased[:10] == held[:10]
    assert sum(eased[10:]) < sum(held[10:])


def test_only_a_ramped_dropout_falls(data, tmp_path):
    flags = "--dropout 0.5 --decay-share 0.5 --dropout-ramp"
    fixed, ramped = (logged("gnorm", data, tmp_path / ramp, f"{flags} {ramp}") for ramp in ("0", "60"))
    assert [ours == theirs for ours, theirs in zip(ramped, fixed, strict=True)] == [True] * 10 + [False] * 2
