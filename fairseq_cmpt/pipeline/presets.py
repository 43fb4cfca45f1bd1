"""Model shapes and training settings that belong together."""

from dataclasses import dataclass

from fairseq_cmpt.pipeline.settings import Settings

ADAMW, MUON = "cmpt_adamw", "cmpt_muon"


@dataclass(frozen=True)
class Preset:
    summary: str
    shape: Settings  # an --arch of the user's replaces all of this
    training: Settings
    vocab_size: int
    updates: int  # of a usual run, which sizes the stages that nothing else gives a length
    shares: tuple[float, float, float]  # of the budget, by stage
    rates: tuple[float, float, float]  # peak learning rates, by stage
    # At the paper's 1, each loss's gradient drowns translation's in a short run.
    contrastive_weight: float = 0.1
    encoder_weight: float | None = None  # of the masked LM, and of each tagging head
    fitted: bool = False  # its pieces, usual length and stage 1 follow the corpus: see rules.py


_TWO_LAYERS = Settings(arch="cmpt_tiny", encoder_layers=2, decoder_layers=2)
_HEAD_START = Settings(optimizer=MUON, quick_start=True, short_first=4, mixed_batches=True, decay_share=0.7)
_HEAD_START |= Settings(dropout=0.3, dropout_ramp=60, joining=0.2, parting=1.0, copying=0.1)
_HEAD_START |= Settings(source_splitting=0.15, target_splitting=0.15)
_HEAD_START |= Settings(max_tokens=2048, warmup_updates=100, sampled_softmax=512)

PRESETS = {
    "demo": Preset(
        "2+2 layers of width 128, for the built-in corpus",
        _TWO_LAYERS,
        Settings(dropout=0, max_tokens=1024, warmup_updates=100),
        vocab_size=1000,
        updates=2000,
        shares=(0.05, 0.5, 0.45),
        rates=(2e-3, 3e-3, 2e-3),
    ),
    "quick": Preset(
        "2+2 layers of width 128, for minutes on a CPU",
        _TWO_LAYERS,
        _HEAD_START,
        vocab_size=8000,
        updates=5000,
        shares=(0.05, 0.12, 0.88),
        rates=(1e-2, 1e-2, 1e-2),
        encoder_weight=0.1,
        fitted=True,
    ),
    "tiny": Preset(
        "4+4 layers of width 128, for a quarter of an hour to a day on a CPU",
        Settings(arch="cmpt_tiny"),
        _HEAD_START,
        vocab_size=16_000,
        updates=20_000,
        shares=(0.05, 0.12, 0.88),
        rates=(3.5e-3, 3.5e-3, 3.5e-3),
        encoder_weight=0.1,
        fitted=True,
    ),
    "small": Preset(
        "6+6 layers of width 256, for a GPU or days on a CPU",
        Settings(arch="cmpt_small"),
        Settings(dropout=0.2, max_tokens=4096, warmup_updates=2000),
        vocab_size=16_000,
        updates=50_000,
        shares=(0.1, 0.6, 0.3),
        rates=(1e-3, 1.5e-3, 7e-4),
    ),
    "base": Preset(
        "the paper's 128+128 layers of width 256, for millions of pairs",
        Settings(arch="cmpt_base", checkpoint_activations=True),
        Settings(dropout=0.1, batch_size=256, warmup_updates=4000),
        vocab_size=64_000,
        updates=220_000,
        shares=(0.45, 0.45, 0.1),
        rates=(8e-5, 8e-5, 1e-5),
        contrastive_weight=1,
    ),
}
