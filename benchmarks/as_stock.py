"""A trained model of ours as a stock fairseq Transformer that computes the same, so that both do the same work."""

from pathlib import Path

import torch
from fairseq import options, tasks
from fairseq.data.indexed_dataset import MMapIndexedDatasetBuilder

from fairseq_cmpt.saved.stored_model import StoredModel


def write_stock_model(stored: StoredModel, language: str, folder: Path) -> Path:
    """A checkpoint for the stock `translation` task, from `src` to `tgt`, with its dictionaries beside it."""
    config, tokenizer, weights = stored.card.config, stored.card.translating_tokenizer(), stored.as_bart()
    for side in ("src", "tgt"):
        (folder / f"dict.{side}.txt").write_text(tokenizer.fairseq_dictionary(), encoding="utf-8")
    flags = (
        f"{folder} --task translation -s src -t tgt --arch transformer --activation-fn gelu --layernorm-embedding "
        f"--no-scale-embedding --max-source-positions {config.encoder.max_positions} "
        f"--max-target-positions {config.decoder.max_positions}"
    )
    for name, stack in config.stacks.items():
        flags += f" --{name}-layers {stack.layers} --{name}-embed-dim {config.width} --{name}-learned-pos"
        flags += f" --{name}-ffn-embed-dim {stack.feed_forward} --{name}-attention-heads {stack.heads}"
    args = options.parse_args_and_arch(options.get_training_parser(), flags.split())
    model = tasks.setup_task(args).build_model(args)

    embedding = weights.pop("shared.weight")
    # Stock starts its decoder on the end of a sentence, so the first position makes up the difference to our tag.
    (tag,) = tokenizer.target_frame(language).before
    weights["decoder.embed_positions.weight"][config.position_offset] += embedding[tag] - embedding[tokenizer.eos]
    # Stock has no shortlist. The other pieces, which training may never have scored, get the mean and so never win.
    writable = stored.card.writable_ids(language)
    output = embedding[writable].mean(0).repeat(len(embedding), 1)
    output[writable] = embedding[writable]
    weights |= {f"{name}.embed_tokens.weight": embedding for name in config.stacks}
    model.load_state_dict(model.state_dict() | weights | {"decoder.output_projection.weight": output})

    history = [{"criterion_name": "CrossEntropyCriterion", "best_loss": 0, "lr_scheduler_state": {}, "num_updates": 0}]
    state = {"args": args, "model": model.state_dict(), "optimizer_history": history, "extra_state": {}}
    torch.save(state, folder / "stock.pt")
    return folder / "stock.pt"


def write_stock_sources(sources: list[list[int]], folder: Path, split: str) -> None:
    builder = MMapIndexedDatasetBuilder(f"{folder}/{split}.src-tgt.src.bin")
    for ids in sources:
        builder.add_item(torch.tensor(ids))
    builder.finalize(f"{folder}/{split}.src-tgt.src.idx")
