"""Data and models for stock fairseq, in which each piece is spelled as its id."""

import json
from collections.abc import Iterable
from pathlib import Path

from benchmarks.bench import Bench, as_text, write_lines

SPECIALS = ("<s>", "<pad>", "</s>", "<unk>")  # the first four ids, in fairseq as in our vocabularies
BOS, EOS = 0, 2

Ids = list[int]


def encode(bench: Bench, vocabulary: Path, lines: Iterable[str]) -> list[Ids]:
    printed = bench.run("cmpt encode {} --ids", vocabulary, stdin=as_text(lines)).output
    return [list(map(int, line.split())) for line in printed.split("\n")[:-1]]


def decode(bench: Bench, vocabulary: Path, sentences: Iterable[list[str]]) -> list[str]:
    """From the pieces that a stock model wrote."""
    ids = (" ".join(piece for piece in pieces if piece not in SPECIALS) for pieces in sentences)
    return bench.run("cmpt decode {} --ids", vocabulary, stdin=as_text(ids)).output.split("\n")[:-1]


def spelled(ids: Ids) -> list[str]:
    return [SPECIALS[one] if one < len(SPECIALS) else str(one) for one in ids]


def write_dictionaries(folder: Path, pair: str, size: int) -> None:
    for language in pair.split("-"):
        write_lines(folder / f"dict.{language}.txt", (f"{one} 1" for one in range(len(SPECIALS), size)))


def write_sentences(stem: Path, sentences: Iterable[Ids]) -> None:
    """As `fairseq-preprocess` would, for a stem like train.en-de.en."""
    import torch
    from fairseq.data.indexed_dataset import MMapIndexedDatasetBuilder

    builder = MMapIndexedDatasetBuilder(f"{stem}.bin")
    for ids in sentences:
        builder.add_item(torch.tensor([*ids, EOS]))
    builder.finalize(f"{stem}.idx")


def shape_flags(stacks: dict[str, int], width: int, feed_forward: int, heads: int) -> str:
    """`stacks` has the layers of the encoder and of the decoder."""
    return " ".join(
        f"--{stack}-layers {layers} --{stack}-embed-dim {width} --{stack}-ffn-embed-dim {feed_forward} "
        f"--{stack}-attention-heads {heads}"
        for stack, layers in stacks.items()
    )


# fairseq's Transformer in BART's form, which is ours too.
TRANSFORMER = (
    "--task translation --arch transformer --activation-fn gelu --layernorm-embedding --encoder-learned-pos "
    "--decoder-learned-pos --no-scale-embedding"
)


def write_model(export: Path, folder: Path, pair: str) -> Path:
    """Turns our Hugging Face export into a stock checkpoint that computes the same, with its dictionaries."""
    import torch
    from fairseq import options, tasks
    from safetensors.torch import load_file

    config, search = (json.loads((export / f"{name}.json").read_bytes()) for name in ("config", "generation_config"))
    write_dictionaries(folder, pair, config["vocab_size"])
    stacks = {stack: config[f"{stack}_layers"] for stack in ("encoder", "decoder")}
    shape = shape_flags(stacks, config["d_model"], config["encoder_ffn_dim"], config["encoder_attention_heads"])
    (source, target), positions = pair.split("-"), config["max_position_embeddings"]
    flags = f"{TRANSFORMER} {shape} -s {source} -t {target}"
    flags += f" --max-source-positions {positions} --max-target-positions {positions}"
    args = options.parse_args_and_arch(options.get_training_parser(), [str(folder), *flags.split()])
    model = tasks.setup_task(args).build_model(args)

    exported = load_file(export / "model.safetensors").items()
    weights = {name.removeprefix("model."): weight for name, weight in exported if name.startswith("model.")}
    embedding = weights.pop("shared.weight")
    # Stock starts its decoder on the end of a sentence, so the first position makes up the difference to our tag.
    weights["decoder.embed_positions.weight"][2] += embedding[config["decoder_start_token_id"]] - embedding[EOS]
    # Stock has no shortlist. The other pieces, which training may never have scored, get the mean and so never win.
    output, is_writable = embedding.clone(), torch.ones(len(embedding), dtype=torch.bool)
    is_writable[search["suppress_tokens"]] = False
    output[~is_writable] = embedding[is_writable].mean(0)
    weights |= {f"{stack}.embed_tokens.weight": embedding for stack in stacks}
    model.load_state_dict(model.state_dict() | weights | {"decoder.output_projection.weight": output})

    history = [{"criterion_name": "CrossEntropyCriterion", "best_loss": 0, "lr_scheduler_state": {}, "num_updates": 0}]
    state = {"args": args, "model": model.state_dict(), "optimizer_history": history, "extra_state": {}}
    torch.save(state, checkpoint := folder / "stock.pt")
    return checkpoint
