"""`cmpt export`: writes a model as a model folder, for CTranslate2, or for stock `transformers`."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from fairseq_cmpt.nn.config import VOCABULARY_TABLES, NetworkConfig
from fairseq_cmpt.saved.arrays import fold_deepnorm, in_float32
from fairseq_cmpt.saved.card import ModelCard, TunedSearch
from fairseq_cmpt.saved.ctranslate2_files import ctranslate2_files
from fairseq_cmpt.saved.interop.ctranslate2_usage import ctranslate2_program
from fairseq_cmpt.saved.interop.to_tokenizers import their_names, their_tokenizer
from fairseq_cmpt.saved.readme import Origin, write_readme
from fairseq_cmpt.saved.stored_model import StoredModel, write_weights
from fairseq_cmpt.support.errors import UserError, import_extra
from fairseq_cmpt.support.storage import new_folder
from fairseq_cmpt.text.tokenizer import Tokenizer
from fairseq_cmpt.text.transforms import USUAL_TRANSFORMS

logger = logging.getLogger(__name__)

# Each class, with the offset of its position table. M2M-100 computes its positions, and stores none.
_POSITION_OFFSETS = {"Bart": 2, "MBart": 2, "Marian": 0, "Blenderbot": 0, "M2M100": None}
_ACTIVATIONS = {"gelu_tanh": "gelu_new"}
_PROBED_PIECES = 200


def export(model: Path, out: Path, format: str, quantization: str = "float32", overwrite: bool = False) -> None:
    """Writes a model folder or a checkpoint as "cmpt", "ctranslate2" or "huggingface", with its README."""
    if quantization != "float32" and format != "ctranslate2":
        raise UserError("--quantization needs --format ctranslate2")
    stored, origin, usage = StoredModel.load(model), Origin.load(model), list[str]()
    if format == "cmpt":
        return stored.save(out, overwrite, origin=origin)
    if format == "ctranslate2":
        with new_folder(out, "CTranslate2 export", overwrite) as folder:
            for name, content in ctranslate2_files(stored.card, in_float32(stored.weights), quantization).items():
                (folder / name).write_bytes(content)
            stored.card.save(folder)
            usage = [ctranslate2_program(stored.card)]
    else:
        with new_folder(out, "Hugging Face export", overwrite) as folder:
            usage = _write_huggingface(stored, folder)
    write_readme(out, stored.card, origin, format, usage)


def _write_huggingface(stored: StoredModel, folder: Path) -> list[str]:
    """Writes the tokenizer, the settings and the weights. Returns Python programs that translate with them."""
    transformers, card = import_extra("transformers", "huggingface"), stored.card
    config, tokenizer = card.config, card.translating_tokenizer().listed()
    source, target = card.example_direction()
    start, *forced = tokenizer.target_frame(target).before
    if {*tokenizer.transforms} - {*USUAL_TRANSFORMS} or len(forced) > 1:
        raise UserError("transformers cannot prepare text as this model needs; use --format ctranslate2")
    kind, theirs = _class_of(config), their_tokenizer(transformers, tokenizer, folder, source)
    theirs.model_max_length = config.encoder.max_positions
    theirs.save_pretrained(folder)
    _warn_of_other_segmentation(theirs, tokenizer)

    token_ids = {f"{name}_token_id": getattr(tokenizer, name) for name in ("bos", "pad", "eos")}
    token_ids["decoder_start_token_id"] = start
    getattr(transformers, f"{kind}Config")(**_settings(config, kind), **token_ids).save_pretrained(folder)
    # An imported model with many target languages gets no default one.
    has_default = card.imported is None or len(card.targets) <= 1 or bool(card.sources)
    allowed = {*_writable_ids(card, tokenizer), *forced, *(tokenizer.tags if forced else ())}
    penalties = {card.searches.get(to, TunedSearch()).length_penalty for to in card.targets}
    transformers.GenerationConfig(
        num_beams=5,
        length_penalty=penalties.pop() if len(penalties) == 1 else TunedSearch().length_penalty,
        max_length=config.decoder.max_positions,
        forced_bos_token_id=forced[0] if forced and has_default else None,
        forced_eos_token_id=tokenizer.eos if card.imported and kind != "M2M100" else None,  # as the originals have it
        suppress_tokens=sorted({*range(len(tokenizer))} - allowed),
        **token_ids,
    ).save_pretrained(folder)
    write_weights(_state(stored, kind), folder)
    return _usage(card, tokenizer, theirs)


def _writable_ids(card: ModelCard, tokenizer: Tokenizer) -> set[int]:
    """The ids that the model may write in any of its target languages."""
    writable = {index for to in card.targets or [card.example_direction()[1]] for index in card.writable_ids(to)}
    # The classes that take a source's language would show a byte as <0xE4>.
    return writable - {*tokenizer.byte_ids} if tokenizer.needs_source_language else writable


def _class_of(config: NetworkConfig) -> str:
    """The `transformers` architecture that computes the same as this network."""
    if config.encoder.pre_norm != config.decoder.pre_norm:
        raise UserError("transformers has no model with only one pre-norm stack; use --format ctranslate2")
    if not config.encoder.pre_norm:
        return "Bart" if config.embedding_norm else "Marian"
    if config.embedding_norm:
        return "MBart"
    return "M2M100" if config.positions == "fairseq" and not config.output_bias else "Blenderbot"


def _settings(config: NetworkConfig, kind: str) -> dict[str, Any]:
    settings = {
        "architectures": ["MarianMTModel" if kind == "Marian" else f"{kind}ForConditionalGeneration"],
        "vocab_size": config.vocabulary_size,
        "d_model": config.width,
        "max_position_embeddings": max(config.encoder.max_positions, config.decoder.max_positions),
        "activation_function": _ACTIVATIONS.get(config.activation, config.activation),
        "scale_embedding": config.scales_embeddings,
        "tie_word_embeddings": config.shares_embeddings and config.ties_output,
        "dropout": config.dropout,
        "attention_dropout": config.attention_dropout,
    }
    for name, stack in config.stacks.items():
        sizes = {"layers": stack.layers, "ffn_dim": stack.feed_forward, "attention_heads": stack.heads}
        settings |= {f"{name}_{size}": value for size, value in (sizes | {"layerdrop": 0.0}).items()}
    if kind == "Marian":
        settings["share_encoder_decoder_embeddings"] = config.shares_embeddings and config.ties_output
    return settings | ({"encoder_no_repeat_ngram_size": 0} if kind == "Blenderbot" else {})


def _state(stored: StoredModel, kind: str) -> dict[str, Tensor]:
    config = stored.card.config
    weights = {name: torch.from_numpy(one) for name, one in fold_deepnorm(config, in_float32(stored.weights)).items()}
    tables = {name: weights.pop(name) for name in VOCABULARY_TABLES if name in weights}
    positions, offset = max(config.encoder.max_positions, config.decoder.max_positions), _POSITION_OFFSETS[kind]
    for name, stack in config.stacks.items():
        table = weights.pop(f"{name}.embed_positions.weight")[config.position_offset :]
        if offset is not None:  # also pad both stacks to the same number of positions
            weights[f"{name}.embed_positions.weight"] = F.pad(table, (0, 0, offset, positions - stack.max_positions))
    state = {f"model.{name}": weight for name, weight in weights.items()}
    is_tied = config.output_table == "shared.weight"
    if is_tied or kind != "Marian":
        state["model.shared.weight"] = tables["shared.weight"]
    if not is_tied:
        state["model.encoder.embed_tokens.weight"] = tables["shared.weight"]
        state["model.decoder.embed_tokens.weight"] = tables[config.target_table]
        state["lm_head.weight"] = tables[config.output_table]
    if kind != "M2M100":
        state["final_logits_bias"] = tables.get("output_bias", table.new_zeros(config.vocabulary_size))[None]
    return state


def _warn_of_other_segmentation(theirs: Any, tokenizer: Tokenizer) -> None:
    """Warns if the exported tokenizer splits text differently. It tries the newest pieces, which are most at risk."""
    newest = sorted(tokenizer.pieces_by_id.keys() - tokenizer.byte_ids)[-_PROBED_PIECES:]
    texts = (tokenizer.piece_text(index).strip(" ") for index in newest)
    unlearnt = {tokenizer.unk, *tokenizer.byte_ids}
    probes = [
        f"1{text}1" for text in texts if "\ufffd" not in text and unlearnt.isdisjoint(tokenizer.encode(f"1{text}1"))
    ]
    found = theirs(probes, add_special_tokens=False).input_ids if probes else []
    pairs = zip(probes, tokenizer.encode_batch(probes), found, strict=True)
    if others := [probe[1:-1] for probe, ours, ids in pairs if ours != ids]:
        kind = type(theirs).__name__
        logger.warning("transformers' %s cuts %r otherwise than this model learnt to", kind, others[:5])


def _usage(card: ModelCard, tokenizer: Tokenizer, theirs: Any) -> list[str]:
    (source, target), names = card.example_direction(), their_names(tokenizer)
    lines = [
        "from transformers import AutoModelForSeq2SeqLM, AutoTokenizer\n",
        'tokenizer, model = AutoTokenizer.from_pretrained("MODEL"), AutoModelForSeq2SeqLM.from_pretrained("MODEL")',
    ]
    if tokenizer.needs_source_language:
        code = names[tokenizer.tag(source)]
        code = code.strip("_") if hasattr(theirs, "get_lang_id") else code
        lines.append(f'tokenizer.src_lang = "{code}"  # the language to read')
    (*before, last), tag, prefix, option = tokenizer.target_frame(target).before, tokenizer.tag(target), "", ""
    if last != tag:
        prefix = f'"{names[tag]}" + '
    elif tag != tokenizer.any_tag or len(card.targets) > 1:
        lines.append(f'tag = tokenizer.convert_tokens_to_ids("{names[tag]}")  # the language to write')
        option = f", {'forced_bos_token_id' if before else 'decoder_start_token_id'}=tag"
    lines += (f"# {note}" for note in _notes(card, tokenizer))
    generate = f'output = model.generate(**tokenizer([{prefix}{{}}], return_tensors="pt"){option})'
    lines += (
        'text = "..."',
        generate.format("text"),
        "print(tokenizer.batch_decode(output, skip_special_tokens=True))",
    )
    transforming = [
        "# Text with placeholders or unusual spellings is changed as in training, and its translation changed back.",
        "from fairseq_cmpt.text.transforms import transform_source\n",
        f"source = transform_source(text, {list(tokenizer.transforms)})",
        generate.format("source.text"),
        "print(source.restore(tokenizer.decode(output[0], skip_special_tokens=True)))",
    ]
    return ["\n".join(lines), "\n".join(transforming)] if tokenizer.transforms else ["\n".join(lines)]


def _notes(card: ModelCard, tokenizer: Tokenizer) -> Iterator[str]:
    """Yields comments for the README's example, on mistakes that would give wrong output without an error."""
    names, trained = their_names(tokenizer), dict.fromkeys((*card.sources, *card.targets))
    if card.sources and (tokenizer.needs_source_language or len(card.targets) > 1):
        tagged = trained if tokenizer.needs_source_language else card.targets
        yield "Tags: " + ", ".join(f'"{names[tokenizer.tag(code)]}" for {code}' for code in tagged)
    if turned := [code for code in card.sources if tokenizer.for_language(code) is not tokenizer]:
        yield f"Pass a source in {' or '.join(turned)} as tokenizer(text_target=[...]), which cuts it as in training."
