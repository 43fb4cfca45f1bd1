"""The presets of `cmpt train`. Each function returns a network's size and all the options to train it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from fairseq_cmpt.support.flags import Options

ADAMW, MUON = "cmpt_adamw", "cmpt_muon"
_COMMON = {
    "criterion": "cmpt_joint",
    "label_smoothing": 0.1,
    "clip_norm": 1,
    "lr_scheduler": "cmpt_hold",
    "warmup_share": 0.125,
    "decay_share": 0.4,
}
_TWO_LAYERS = {"arch": "cmpt_tiny", "encoder_layers": 2, "decoder_layers": 2}


@dataclass(frozen=True)
class Preset:
    summary: str
    network: Options  # an --arch of the user's replaces all of this
    training: Options
    vocab_size: int
    updates: int  # the default total, for stages that the budget gives no length
    shares: tuple[float, float, float]  # each stage's share of the budget
    rates: tuple[float, float, float]  # peak learning rates, by stage
    contrastive_weight: float = 0.1  # the paper's 1 overwhelms the translation loss in a short run
    encoder_weight: float | None = None  # the weight of the masked LM loss, and of each tagging loss
    fitted: bool = False  # whether rules.py fits vocabulary size, length and stage 1 to the corpus


def demo() -> Preset:
    return Preset(
        "2+2 layers of width 128, for the built-in corpus",
        _TWO_LAYERS,
        _COMMON | {"dropout": 0, "max_tokens": 1024, "warmup_updates": 100},
        vocab_size=1000,
        updates=2000,
        shares=(0.05, 0.5, 0.45),
        rates=(2e-3, 3e-3, 2e-3),
    )


def quick() -> Preset:
    optimizing = {"optimizer": MUON, "quick_start": True, "warmup_updates": 100, "decay_share": 0.7}
    batches = {"max_tokens": 2048, "mixed_batches": True, "short_first": 4, "sampled_softmax": 512}
    augmentation = {"joining": 0.2, "parting": 1.0, "copying": 0.1, "source_splitting": 0.15, "target_splitting": 0.15}
    return Preset(
        "2+2 layers of width 128, for minutes on a CPU",
        _TWO_LAYERS,
        _COMMON | optimizing | batches | augmentation | {"dropout": 0.3, "dropout_ramp": 60},
        vocab_size=8000,
        updates=5000,
        shares=(0.05, 0.12, 0.88),
        rates=(1e-2, 1e-2, 1e-2),
        encoder_weight=0.1,
        fitted=True,
    )


def tiny() -> Preset:
    return replace(
        quick(),
        summary="4+4 layers of width 128, as in Transformer-Tiny",
        network={"arch": "cmpt_tiny"},
        vocab_size=16_000,
        updates=20_000,
        rates=(5e-3, 5e-3, 5e-3),
    )


def wide() -> Preset:
    return replace(
        tiny(),
        summary="3+2 layers of width 192, for a quarter of an hour to a day on a CPU",
        network=_TWO_LAYERS | {"encoder_layers": 3, "encoder_embed_dim": 192, "encoder_ffn_embed_dim": 384},
        training=tiny().training | {"max_tokens": 4096},  # Muon's cost grows with the width, and not with the batch
        updates=10_000,
        rates=(7e-3, 7e-3, 7e-3),
    )


def small() -> Preset:
    return Preset(
        "6+6 layers of width 256, for a GPU or days on a CPU",
        {"arch": "cmpt_small"},
        _COMMON | {"dropout": 0.2, "max_tokens": 4096, "warmup_updates": 2000},
        vocab_size=16_000,
        updates=50_000,
        shares=(0.1, 0.6, 0.3),
        rates=(1e-3, 1.5e-3, 7e-4),
    )


def base() -> Preset:
    return Preset(
        "the paper's 128+128 layers of width 256, for millions of pairs",
        {"arch": "cmpt_base", "checkpoint_activations": True},
        _COMMON | {"dropout": 0.1, "batch_size": 256, "warmup_updates": 4000},
        vocab_size=64_000,
        updates=220_000,
        shares=(0.45, 0.45, 0.1),
        rates=(8e-5, 8e-5, 1e-5),
        contrastive_weight=1,
    )


PRESETS: dict[str, Callable[[], Preset]] = {one.__name__: one for one in (demo, quick, tiny, wide, small, base)}


def for_fine_tuning(preset: Preset, width: int, has_adapters: bool) -> Preset:
    """Returns `preset` with lower rates, AdamW and no pre-training, for an imported translator or for --lora."""
    whole, adapters = (1e-4, 5e-4) if width >= 512 else (5e-4, 1e-3) if width >= 256 else (1e-3, 3e-3)
    rate = adapters if has_adapters else whole
    training = {
        "optimizer": ADAMW,  # imported models were trained with it
        "weight_decay": 0.01,
        "dropout": 0.1,
        "max_tokens": 1024 if width >= 1024 else 2048,  # keeps NLLB-600M's activations within a laptop's memory
        "mixed_batches": True,
        "warmup_updates": 100,
        "decay_share": 0.7,
    }
    return replace(preset, training=_COMMON | training, shares=(0, 0, 1), rates=(rate, rate, rate))
