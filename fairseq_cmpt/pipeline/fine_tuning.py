"""What `cmpt train --init-from` settles for a model that already has a decoder: its stages, optimiser and rate."""

from dataclasses import replace
from pathlib import Path

from fairseq_cmpt.nn.config import NetworkConfig
from fairseq_cmpt.pipeline.presets import ADAMW, Preset
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.saved.card import CARD_FILE
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import read_json

# From each width on: the rate of all weights, and that of adapters.
_RATES = {512: (1e-4, 5e-4), 256: (5e-4, 1e-3), 0: (1e-3, 3e-3)}
_WIDE = 1024  # from here on a smaller batch keeps NLLB-600M's activations within a laptop's memory


def check_lora(user: Settings, start: NetworkConfig | None) -> None:
    """Refuses --lora where there is no trained translator to adapt. `start` is the network of --init-from."""
    if user.lora is not None and user.lora < 1:
        raise UserError("--lora takes the adapters' rank, which must be above 0; 16 is usual")
    if user.lora and start is None:
        raise UserError("--lora adapts a trained model; name one with --init-from")
    if user.lora and start and not start.has_decoder:
        raise UserError("--lora cannot train the decoder that this model lacks; leave it out")


def is_gentle(folder: Path | None, start: NetworkConfig | None, user: Settings) -> bool:
    """Whether the run takes AdamW at a low rate, as an imported translator and --lora do.

    The presets' optimiser and rates were tuned on our own small models, trained whole.
    """
    is_imported = folder and (folder / CARD_FILE).is_file() and read_json(folder / CARD_FILE).get("imported")
    return bool(start and start.has_decoder and (user.lora or is_imported))


def tuning_preset(preset: Preset, start: NetworkConfig | None, user: Settings, is_gentle: bool) -> Preset:
    """The preset, changed for a run that starts from a translator.

    Stage 1 is dropped, since denoising would undo the translator. Stage 2 is kept only for one of ours, trained whole,
    whose heads for `embed` and `fill-mask` it keeps in step with the encoder.
    """
    if start is None or not start.has_decoder:
        return preset
    if not is_gentle:
        return replace(preset, shares=(0, *preset.shares[1:]))
    rate = next(rates for width, rates in _RATES.items() if start.width >= width)[bool(user.lora)]
    training = Settings(
        optimizer=ADAMW,  # which imported models were trained with
        weight_decay=0.01,
        dropout=0.1,
        max_tokens=1024 if start.width >= _WIDE else 2048,
        mixed_batches=True,
        warmup_updates=100,
        decay_share=0.7,
    )
    return replace(preset, training=training, shares=(0, 0, 1), rates=(rate, rate, rate))
