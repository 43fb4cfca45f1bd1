import json
import logging
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import fields, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq_cmpt import load
from fairseq_cmpt.cli.arguments import (
    NameOrFolder,
    add_encoding,
    add_license,
    add_model,
    add_processes,
    names,
    positive,
    training_device,
    typed_command,
    warn_of_unused,
)
from fairseq_cmpt.cli.seeds import add_seeds, runs_by_seed
from fairseq_cmpt.corpus.annotation import DEFAULT_PIPELINE
from fairseq_cmpt.corpus.labels import parse_objectives
from fairseq_cmpt.formats.lines import STANDARD_INPUT, name_of
from fairseq_cmpt.metrics.classification import paired_difference, score_labels
from fairseq_cmpt.runs.nli.pairs import (
    LABELS,
    Pair,
    PairFormat,
    nli_labels,
    over_long_pairs,
    read_numbered_pairs,
    read_pairs,
    refuse_over_long,
)
from fairseq_cmpt.runs.nli.prepare import NLIDataOptions, prepare_nli
from fairseq_cmpt.runs.nli.run import NLIConfig, NLIRun, encoder_folder, predict_labels
from fairseq_cmpt.runs.options import parse_flags
from fairseq_cmpt.runs.stages import Launch
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import temporary_folder

logger = logging.getLogger(__name__)

_BLOCK_PAIRS = 256


def add_arguments(parser: ArgumentParser) -> None:
    actions = parser.add_subparsers(title="actions", metavar="ACTION", required=True)

    def action(name: str, summary: str, run: Any) -> ArgumentParser:
        command = actions.add_parser(name, help=summary, description=summary[0].upper() + summary[1:] + ".")
        command.set_defaults(action=run)
        return command

    train = action("train", "annotate, pre-train, fine-tune and score; run it again to resume", _train)
    _add_data_arguments(train, "RUN")
    _add_training_arguments(train)

    prepare = action("prepare", "only annotate and binarise, for fairseq-train", _prepare)
    _add_data_arguments(prepare, "DATA")
    prepare.add_argument("--overwrite", action="store_true", help="replace an earlier data folder")

    predict = action("predict", "print each pair's label, and every label's probability", _predict)
    add_model(predict)
    predict.add_argument("--input", type=Path, default=STANDARD_INPUT, metavar="FILE", help="(standard input)")
    predict.add_argument("--json", action="store_true", help="print a JSON object for each pair")
    _add_format_arguments(predict)

    evaluate = action("evaluate", "give accuracy and each class's F1", _evaluate)
    add_model(evaluate)
    evaluate.add_argument("file", type=Path, metavar="FILE", help="labelled pairs")
    evaluate.add_argument("--baseline", type=Path, metavar="MODEL", help="another model, for a paired interval")
    evaluate.add_argument("--json", action="store_true", help="print one JSON object")
    _add_format_arguments(evaluate)


def run(args: Namespace) -> None:
    args.action(args)


def _add_data_arguments(parser: ArgumentParser, out: str) -> None:
    add = parser.add_argument
    add("--train", type=Path, required=True, metavar="FILE", help="JSON, or a table under a header")
    add("--valid", type=Path, required=True, metavar="FILE")
    add("--test", type=Path, metavar="FILE")
    add(
        "--encoder",
        type=NameOrFolder,
        required=True,
        metavar="NAME_OR_MODEL",
        help="a model folder, or anything that cmpt import takes",
    )
    add("--out", type=Path, required=True, metavar=out)
    objectives = ",".join(NLIDataOptions.objectives) or "none"
    add("--objectives", metavar="LIST", help=f"any of pos,parent,synset, or none ({objectives})")
    add(
        "--pipeline", default=DEFAULT_PIPELINE, metavar="NAME", help="the spaCy pipeline to annotate with (%(default)s)"
    )
    add("--annotation", type=Path, nargs="+", default=(), metavar="FILE", help="CoNLL-U to pre-train on instead")
    add("--keep", type=names, choices=[("leak",)], default=(), metavar="leak", help="train on valid and test pairs too")
    _add_format_arguments(parser, ",".join(LABELS), NLIDataOptions.over_long)


def _add_format_arguments(parser: ArgumentParser, labels: str = "the model's", over_long: str = "refuse") -> None:
    parser.add_argument("--over-long", choices=[over_long, "cut"], default=over_long,
                        help="what to do with a pair that is too long for the model (%(default)s)")  # fmt: skip
    add = (reading := parser.add_argument_group("reading")).add_argument
    add("--columns", type=_names, default=(), metavar="P,H,L", help="the premise's, hypothesis's and label's names")
    add("--labels", type=_names, metavar="LIST", help=f"names, or like 0=entailment,1=neutral for numbers ({labels})")
    add("--quotes", choices=["text", "syntax"], help="what quotation marks around a tab-separated cell are")
    add_encoding(reading)


def _add_training_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("training").add_argument
    for name, kind, summary in (
        ("epochs", float, "epochs of fine-tuning (3, and up to 5 for few pairs)"),
        ("lr", float, "fine-tuning's peak rate, as a mean over the layers (5e-5; 3e-5 if wider than 768)"),
        ("tagging_epochs", float, "epochs of linguistic pre-training (%(default)s)"),
        ("tagging_lr", float, "the encoder's peak rate in pre-training (2e-5)"),
        ("heads_lr", float, "the tagging heads' peak rate (2e-3)"),
        ("batch_size", int, "pairs or sentences in a batch (%(default)s)"),
    ):
        flag, default = "--" + name.replace("_", "-"), getattr(NLIConfig, name)
        add(flag, type=positive(kind), default=default, metavar="N", help=summary)
    add("--label-loss", choices=["binary", "plain"], default=NLIConfig.label_loss, help="cross-entropy (%(default)s)")
    add_seeds(parser)
    add_license(parser)
    add_processes(parser)
    parser.epilog = "Flags after -- go to fairseq-train in both stages, as in: -- --encoder-layers 4"


def _names(text: str) -> tuple[str, ...]:
    return tuple(name.strip() for name in text.rstrip(", ").split(","))


def _files(args: Namespace) -> dict[str, Path]:
    files = {split: path for split in ("train", "valid", "test") if (path := getattr(args, split))}
    if unreadable := [path for path in files.values() if not path.is_file()]:
        raise UserError(f"{unreadable[0]} is no file")
    return files


def _data_options(args: Namespace) -> NLIDataOptions:
    objectives = NLIDataOptions.objectives if args.objectives is None else parse_objectives(args.objectives)
    if args.annotation and args.objectives and not objectives:
        raise UserError("--annotation is for pre-training, and --objectives none leaves that out; drop one of them")
    if not (objectives or args.annotation):
        warn_of_unused(args, "with --objectives none", "tagging_epochs", "tagging_lr", "heads_lr", "pipeline")
    if args.annotation:
        warn_of_unused(args, "beside --annotation", "pipeline")
    format = PairFormat(args.columns, args.labels or LABELS, args.encoding, args.quotes)
    return NLIDataOptions(format, objectives, args.pipeline, args.annotation, args.keep, args.over_long)


def _train(args: Namespace) -> None:
    given = {field.name: getattr(args, field.name) for field in fields(NLIConfig) if field.name in args}
    config = NLIConfig(**given, corpus=_files(args), data=_data_options(args), flags=parse_flags(args.fairseq_flags))
    launch = Launch(training_device(args), command=typed_command(args, "nli"))
    for seed, folder in runs_by_seed(args).items():
        run = NLIRun(folder, replace(config, seed=seed), launch=launch)
        run.train()
        for split, of_split in run.scores.items():
            print(f"\n{split}, seed {seed}" if args.seeds else f"\n{split}")
            _print_scores(of_split)
        logger.info("\nThe model is in %s", folder / "model")


def _prepare(args: Namespace) -> None:
    files, options = _files(args), _data_options(args)
    with temporary_folder() as scratch:
        card = ModelCard.load(encoder_folder(args.encoder, scratch / "encoder"))
    prepare_nli(files, card.tokenizer, args.out, options, args.overwrite, card.config.encoder.max_positions)
    logger.info("wrote %s", args.out)


def _predict(args: Namespace) -> None:
    """Prints each pair's prediction. A blank row gets a blank answer, so that output and input stay aligned."""
    model = load(args.model, args.device)
    format = PairFormat(args.columns, args.labels or nli_labels(model.card), args.encoding, args.quotes)
    spelled, rows = format.names_by_spelling(), read_pairs(args.input, format)
    shown = {label: spelled.get(label.casefold(), label) for label in nli_labels(model.card)}
    while block := list(islice(rows, _BLOCK_PAIRS)):
        numbered = [(line, pair) for line, pair in block if pair]
        _check_lengths(numbered, args.input, model.card, args.over_long)
        predictions = iter(model.classify([pair[:2] for _, pair in numbered], args.over_long))
        for _, pair in block:
            label, chances = next(predictions) if pair else ("", {})
            probabilities = {shown[name]: chance for name, chance in chances.items()}
            if args.json:
                print(json.dumps({"label": shown.get(label), "probabilities": probabilities}, ensure_ascii=False))
            else:
                print(shown.get(label, ""), *(f"{name}={one:.4f}" for name, one in probabilities.items()), sep="\t")


def _check_lengths(numbered: Sequence[tuple[int, Pair]], path: Path, card: ModelCard, over_long: str) -> None:
    positions = card.config.encoder.max_positions
    if over_long != "cut" and (found := over_long_pairs(card.tokenizer, positions, [pair[:2] for _, pair in numbered])):
        refuse_over_long(f"{name_of(path)}, line {numbered[found[0]][0]}", positions)


def _evaluate(args: Namespace) -> None:
    models = [load(path, args.device) for path in (args.model, args.baseline) if path]
    labels, *others = (nli_labels(model.card) for model in models)
    if others and set(others[0]) != set(labels):
        raise UserError(f"{args.baseline} has the labels {', '.join(others[0])}, not {', '.join(labels)}")
    format = PairFormat(args.columns, args.labels or labels, args.encoding, args.quotes)
    if unknown := [label for label in format.labels if label not in labels]:
        raise UserError(f"{args.model} has no label {unknown[0]}; give --labels the names {', '.join(labels)}")
    numbered, skipped = read_numbered_pairs(args.file, format)
    for model in models:
        _check_lengths(numbered, args.file, model.card, args.over_long)
    pairs = [pair for _, pair in numbered]
    gold = [pair.label or "" for pair in pairs]
    predictions = [predict_labels(partial(model.classify, over_long=args.over_long), pairs) for model in models]
    scores = score_labels(predictions[0], gold, labels) | {"unlabelled": skipped}
    if args.baseline:
        scores["baseline"] = paired_difference(*(list(map(str.__eq__, ours, gold)) for ours in predictions))
    if args.json:
        print(json.dumps(scores, indent=2, ensure_ascii=False))
    else:
        _print_scores(scores)


def _print_scores(scores: dict[str, Any]) -> None:
    skipped = f"; {scores['unlabelled']:,} without a label were skipped" if scores.get("unlabelled") else ""
    print(f"{'accuracy':<20}{scores['accuracy']:>7.2f}% of {scores['pairs']:,} pairs{skipped}")
    for label, f1 in scores["f1"].items():
        print(f"{'F1 ' + label:<20}{f1:>7.2f}")
    if "baseline" in scores:
        print("{:<20}{gain:>+7.2f} ± {interval:.2f} (paired, 95%)".format("over the baseline", **scores["baseline"]))
        print("Seed noise is unmeasured. To compare settings, use cmpt nli train --seeds 1,2,3 and cmpt compare.")
