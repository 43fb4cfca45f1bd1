"""Reads a stock fairseq Transformer: its checkpoint, its dictionaries and its SentencePiece model."""

import logging
import re
from argparse import Namespace
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import permutations
from pathlib import Path
from typing import Any

from torch import Tensor

from fairseq_cmpt.corpus.stock_folder import SPECIAL_IDS, fitting_model, models_in, read_dictionary, tokenizer_of
from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.card import Imported, ModelCard
from fairseq_cmpt.saved.checkpoints import load_pickled_tensors
from fairseq_cmpt.saved.interop import imported_weights
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import parse_language
from fairseq_cmpt.text.segmenters import SPACE_MARK
from fairseq_cmpt.text.tokenizer import Tokenizer

logger = logging.getLogger(__name__)

_USUAL_CHECKPOINTS = ("checkpoint_best.pt", "model.pt", "checkpoint_last.pt")
# Bookkeeping, and the copies that fairseq 0.12 keeps for its encoder's fast path.
_SPARE = re.compile(r"\.version$|\._float_tensor$|layers\.\d+\.(in_proj|out_proj|fc[12]|norm[12])_(weight|bias)$")
_STOCK = re.compile(
    r"(en|de)coder\.(embed_tokens|embed_positions|layernorm_embedding|layer_norm|output_projection|layers\.\d+\."
    r"(fc[12]|(self_attn|encoder_attn|final)_layer_norm|(self|encoder)_attn\.([qkv]|out)_proj))\.(weight|bias)"
)
_UNREAD_FLAGS = ("no_token_positional_embeddings", "cross_self_attention", "no_cross_attention")


def checkpoint_in(source: Path) -> Path | None:
    """Returns `source` if it is a file, or the best checkpoint in it. None for a Hugging Face folder or a hub name."""
    if not source.is_dir() or (source / "config.json").exists():
        return source if source.is_file() else None
    found = sorted(source.glob("*.pt")) or sorted(source.glob("*/*.pt"))
    usual = [path for name in _USUAL_CHECKPOINTS for path in found if path.name == name]
    if len(found) > 1 and (not usual or len({path.parent for path in found}) > 1):
        raise UserError(f"{source} has several checkpoints; name one, such as {found[0]}")
    return next(iter(usual or found), None)


def import_checkpoint(
    path: Path, data: Path | None = None, models: Sequence[Path] = (), to: str | None = None
) -> StoredModel:
    """Imports a stock fairseq checkpoint.

    `data` holds its dictionaries, and `models` are its SentencePiece models. By default, both are sought near the
    checkpoint. `to` is its target language, for when neither the checkpoint nor its data says.
    """
    checkpoint = load_pickled_tensors(path)
    if not isinstance(checkpoint, dict) or "model" not in checkpoint:
        raise UserError(f"{path} is no fairseq checkpoint; of a Hugging Face model, name the folder")
    if "network" in (checkpoint.get("task_state") or {}):
        raise UserError(f"{path} is one of ours, and needs no import; cmpt export --format cmpt makes it a folder")
    flags, weights = _flags(checkpoint), _weights(checkpoint["model"])
    foreign = [name for name in weights if not _STOCK.fullmatch(name)]
    foreign += [name for name in _UNREAD_FLAGS if flags.get(name)]
    if foreign or "decoder.embed_tokens.weight" not in weights or "encoder.embed_tokens.weight" not in weights:
        cause = f"it has {foreign[0]}" if foreign else "it lacks an encoder or a decoder"
        raise UserError(f"{path} is no plain Transformer from fairseq's --task translation: {cause}")
    activation = imported_weights.our_activation(str(flags.get("activation_fn", "relu")), path)

    source, target = (weights.pop(f"{stack}.embed_tokens.weight") for stack in ("encoder", "decoder"))
    tables = [source, target, weights.pop("decoder.output_projection.weight", target)]
    flags, around = {"target_lang": to} | flags, _folders_around(path, flags)
    folder, language, dictionaries = _dictionaries(path, flags, [data] if data else around, (len(source), len(target)))
    logger.info("reading %s with the dictionaries in %s", path, folder)
    tokenizer = _tokenizer(dictionaries, flags, models, [folder, folder.absolute().parent, *around])
    tokenizer = tokenizer.writing_only(parse_language(language)) if language else tokenizer
    if dictionaries[0] != dictionaries[1]:
        tokenizer, tables = imported_weights.in_one_vocabulary(tokenizer, dictionaries[1], SPECIAL_IDS, *tables)
    distinct, sharing = imported_weights.fewest_tables(*tables)
    config = NetworkConfig(
        len(tokenizer),
        source.shape[1],
        _stack("encoder", "source", flags, weights),
        _stack("decoder", "target", flags, weights),
        dropout=flags.get("dropout", 0.1),
        deepnorm=False,
        position_offset=imported_weights.POSITION_OFFSET,
        pad=tokenizer.pad,
        activation=activation,
        positions="learned" if "encoder.embed_positions.weight" in weights else "fairseq",
        scales_embeddings=not flags.get("no_scale_embedding"),
        embedding_norm="encoder.layernorm_embedding.weight" in weights,
        **sharing,
    )
    card = ModelCard(config, tokenizer, tokenizer.languages, imported=Imported(path.name, "fairseq"), stock_search=True)
    return imported_weights.completed(card, weights | distinct, str(path), {})


def _flags(checkpoint: dict[str, Any]) -> dict[str, Any]:
    """The flags of the task and the model, by their names on the command line. Hydra nests some."""
    cfg, flags = checkpoint.get("cfg") or {}, dict[str, Any]()
    for part in (checkpoint.get("args"), *(cfg.get(name) for name in ("bpe", "model", "task"))):
        for name, value in (vars(part) if isinstance(part, Namespace) else part or {}).items():
            is_nested = isinstance(value, Mapping) and name in ("encoder", "decoder")
            flags |= {f"{name}_{key}": one for key, one in value.items()} if is_nested else {name: value}
    return {name: value for name, value in flags.items() if value is not None}


def _weights(state: dict[str, Tensor]) -> dict[str, Tensor]:
    """The weights under today's names. Before 2020, fairseq fused projections and numbered its LayerNorms."""
    weights = dict[str, Tensor]()
    for name, weight in state.items():
        if fused := re.fullmatch(r"(.+_attn)\.in_proj_(weight|bias)", name):
            parts = zip("qkv", weight.float().chunk(3), strict=True)
            weights |= {f"{fused[1]}.{letter}_proj.{fused[2]}": part for letter, part in parts}
        elif not _SPARE.search(name):
            name = name.replace("layer_norms.0", "self_attn_layer_norm").replace("layer_norms.1", "final_layer_norm")
            weights[name.replace("embed_out", "output_projection.weight")] = weight.float()
    return weights


def _stack(name: str, side: str, flags: dict[str, Any], weights: dict[str, Tensor]) -> StackConfig:
    if f"{name}_attention_heads" not in flags or f"{name}.layers.0.fc1.weight" not in weights:
        raise UserError(f"the checkpoint does not tell its {name}'s layers and heads; name one from fairseq-train")
    heads, positions = flags[f"{name}_attention_heads"], flags.get(f"max_{side}_positions", 1024)
    stack = imported_weights.stack_of(name, weights, heads, positions)
    return replace(stack, pre_norm=bool(flags.get(f"{name}_normalize_before")))


def _folders_around(path: Path, flags: dict[str, Any]) -> list[Path]:
    """Returns the folders in which to look for a checkpoint's dictionaries and SentencePiece models."""
    here = path.absolute().parent
    trained_on = [base / str(flags.get("data", "")).split(":")[0] for base in (here, here.parent, Path())]
    return [here, *trained_on, *sorted(here.glob("*/")), here.parent, *sorted(here.parent.glob("data*/"))]


def _dictionaries(
    path: Path, flags: dict[str, Any], folders: list[Path], sizes: tuple[int, int]
) -> tuple[Path, str | None, list[list[str]]]:
    """Finds dictionaries of these sizes. Returns their folder, the target language if known, and both piece lists."""
    misfit = None
    for folder in folders:
        found = {
            file.stem[5:]: read_dictionary(file) for file in sorted(folder.glob("dict*.txt")) if file.stem[4:5] in "."
        }
        ways = _directions(folder, flags, list(found))
        fitting = [way for way in ways if tuple(len(found[code]) for code in way) == sizes]
        if len({tuple(tuple(found[code]) for code in way) for way in fitting}) > 1:
            raise UserError(f"{path} does not tell which dictionary in {folder} is its target's; name that with --to")
        if fitting:
            language = flags["target_lang"] or (fitting[0][1] if len(fitting) == 1 else None)
            return folder, language, [found[code] for code in fitting[0]]
        if ways and not misfit:
            misfit = f"those in {folder} have {' and '.join(f'{len(found[code]):,}' for code in ways[0])}"
    if misfit:
        raise UserError(f"{path} needs dictionaries of {sizes[0]:,} and {sizes[1]:,} ids, and {misfit}; pass --data")
    raise UserError(f"the dict.*.txt files of {path} were not found; name their folder with --data")


def _directions(folder: Path, flags: dict[str, Any], codes: list[str]) -> list[tuple[str, str]]:
    """The directions that the model may have. Trained without -s and -t, a checkpoint names no languages."""
    named = flags.get("source_lang"), flags["target_lang"]
    ways = [
        way for way in permutations(codes, 2) if all(one in (None, code) for one, code in zip(named, way, strict=True))
    ]
    binarised = [way for way in ways if any(folder.glob(f"train.{'-'.join(way)}.*"))]
    return binarised or ways or [(code, code) for code in codes if len(codes) == 1 or code == ""]


def _tokenizer(
    dictionaries: list[list[str]], flags: dict[str, Any], given: Sequence[Path], folders: list[Path]
) -> Tokenizer:
    stored = [Path(flags["sentencepiece_model"])] if "sentencepiece_model" in flags else []
    candidates = list(given) or list(dict.fromkeys(path.absolute() for path in [*stored, *models_in(folders)]))
    source, target = (fitting_model(dictionary, candidates) for dictionary in dictionaries)
    if source and target:
        logger.info("text is cut by %s", " and ".join(map(str, dict.fromkeys((source, target)))))
    elif given:
        side = "target" if source else "source"
        raise UserError(
            f"no model that --vocab names has the pieces of the {side} dictionary; name the one that cut it"
        )
    elif any(piece.startswith(SPACE_MARK) for dictionary in dictionaries for piece in dictionary):
        raise UserError("the dictionaries hold SentencePiece's pieces; name its .model file, or its two, with --vocab")
    else:
        source = target = None
        logger.warning("with no SentencePiece model, it reads and writes text as fairseq-preprocess was given it")
    target_model = target.read_bytes() if target and target != source else b""
    return tokenizer_of(dictionaries[0], source, framing="plain", target_model=target_model, any_tag=Tokenizer.eos)
