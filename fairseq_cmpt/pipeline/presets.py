"""Model shapes and training settings that belong together."""

from dataclasses import dataclass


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


PRESETS = {
    "demo": Preset(
        "2+2 layers of width 128, for the built-in corpus",
        "--arch cmpt_tiny --encoder-layers 2 --decoder-layers 2 --dropout 0 --max-tokens 1024",
        vocab_size=1000,
        updates=2000,
        shares=(0.05, 0.5, 0.45),
        rates=(2e-3, 3e-3, 2e-3),
    ),
    "tiny": Preset(
        "4+4 layers of width 128, for minutes to hours on a CPU",
        "--arch cmpt_tiny --dropout 0.1 --max-tokens 2048",
        vocab_size=8000,
        updates=10_000,
        shares=(0.05, 0.45, 0.5),
        rates=(2e-3, 3e-3, 2e-3),
    ),
    "small": Preset(
        "6+6 layers of width 256, for a GPU or days on a CPU",
        "--arch cmpt_small --dropout 0.2 --max-tokens 4096",
        vocab_size=16_000,
        updates=50_000,
        shares=(0.1, 0.6, 0.3),
        rates=(1e-3, 1.5e-3, 7e-4),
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
