"""Model shapes and training settings that belong together."""

from dataclasses import dataclass

ADAMW = "--optimizer cmpt_adamw --weight-decay 0.01"
_MUON = "--optimizer cmpt_muon --weight-decay 0.1 --fp16-no-flatten-grads"  # so that -- --fp16 works


@dataclass(frozen=True)
class Preset:
    summary: str
    flags: str  # for fairseq-train, in every stage
    vocab_size: int
    updates: int  # of all stages together, unless --minutes is given
    shares: tuple[float, float, float]  # of the updates or the time, by stage
    rates: tuple[float, float, float]  # peak learning rates, by stage
    # At the paper's 1, InfoNCE's gradient drowns the others' in a short run.
    contrastive_weight: float = 0.1
    optimizer: str = ADAMW
    max_tokens: int | None = None
    fitted: bool = False  # its dropout, pieces, length and stage 1 follow the corpus: see fitting.py


_TWO_LAYERS = "--arch cmpt_tiny --encoder-layers 2 --decoder-layers 2"
_HEAD_START = "--quick-start --short-first 30"

PRESETS = {
    "demo": Preset(
        "2+2 layers of width 128, for the built-in corpus",
        f"{_TWO_LAYERS} --dropout 0",
        vocab_size=1000,
        updates=2000,
        shares=(0.05, 0.5, 0.45),
        rates=(2e-3, 3e-3, 2e-3),
        max_tokens=1024,
    ),
    "quick": Preset(
        "2+2 layers of width 128, for minutes on a CPU",
        f"{_TWO_LAYERS} {_HEAD_START}",
        vocab_size=8000,
        updates=5000,
        shares=(0.1, 0.25, 0.75),
        rates=(1e-2, 1e-2, 1e-2),
        optimizer=_MUON,
        max_tokens=2048,
        fitted=True,
    ),
    "tiny": Preset(
        "4+4 layers of width 128, for hours on a CPU",
        f"--arch cmpt_tiny {_HEAD_START}",
        vocab_size=8000,
        updates=20_000,
        shares=(0.1, 0.25, 0.75),
        rates=(7e-3, 7e-3, 7e-3),
        optimizer=_MUON,
        max_tokens=4096,
        fitted=True,
    ),
    "small": Preset(
        "6+6 layers of width 256, for a GPU or days on a CPU",
        "--arch cmpt_small --dropout 0.2",
        vocab_size=16_000,
        updates=50_000,
        shares=(0.1, 0.6, 0.3),
        rates=(1e-3, 1.5e-3, 7e-4),
        max_tokens=4096,
    ),
    "base": Preset(
        "the paper's 128+128 layers of width 256, for millions of pairs",
        "--arch cmpt_base --dropout 0.1 --batch-size 256 --checkpoint-activations",
        vocab_size=64_000,
        updates=220_000,
        shares=(0.45, 0.45, 0.1),
        rates=(8e-5, 8e-5, 1e-5),
        contrastive_weight=1,
    ),
}
