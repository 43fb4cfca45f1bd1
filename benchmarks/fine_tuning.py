"""LoRA on a model of NLLB-600M's shape: the memory of `cmpt train`, and its speed against transformers with peft.

The weights are random, and the vocabulary is learnt from the corpus, at about the size that --trim-to leaves.
"""

import argparse
import io
import time
from collections.abc import Callable
from itertools import islice
from pathlib import Path
from typing import Any

import peft
import torch
import transformers
from fairseq import options, tasks
from fairseq.dataclass.utils import convert_namespace_to_omegaconf
from fairseq.trainer import Trainer
from sentencepiece import SentencePieceTrainer
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from fairseq_cmpt.nn.precision import chosen_precision
from fairseq_cmpt.pipeline.recipe import Recipe
from fairseq_cmpt.support.own_process import in_own_process
from fairseq_cmpt.support.storage import read_json, write_json
from fairseq_cmpt.text.lines import read_lines

PIECES, RANK = 16_000, 16
SHAPE = {"d_model": 1024, "dropout": 0.1, "attention_dropout": 0.0}
for stack in ("encoder", "decoder"):
    SHAPE |= {
        f"{stack}_layers": 12,
        f"{stack}_ffn_dim": 4096,
        f"{stack}_attention_heads": 16,
        f"{stack}_layerdrop": 0.0,
    }
LINES = {"train": 48, "valid": 2, "test": 2}  # enough to fill a batch
Update = Callable[[dict[str, Any]], object]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("corpus", type=Path, help="a corpus folder with en-zh, such as NTREX")
    parser.add_argument("--work", type=Path, default=Path("runs/lora_600m"), help="takes 8 GB of disk")
    parser.add_argument("--updates", type=int, default=2, help="timed, on each side")
    parser.add_argument("--out", type=Path, help="a result file to write")
    args = parser.parse_args()
    work = args.work
    if not (work / "model").exists():
        in_own_process(write_nllb, args.corpus, work / "nllb")
        measure(f"cmpt import {work / 'nllb'} --out {work / 'model'}")
    if not (work / "memory.json").exists():
        write_json(work / "memory.json", memory(args.corpus, work))
    figures = read_json(work / "memory.json") | speed(work, args.updates)
    print(*(f"{name}: {value}" for name, value in figures.items()), sep="\n")
    if args.out:
        write_result(args.out, {"shape": SHAPE, "rank": RANK, "corpus": args.corpus.name, **figures})


def write_nllb(corpus: Path, folder: Path) -> None:
    """It ends every translation at once, because random weights would write on to the length limit."""
    lines, pieces = (line for path in sorted(corpus.glob("train.*")) for line in read_lines(path)), io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=lines, model_writer=pieces, model_type="bpe", vocab_size=PIECES, minloglevel=2
    )
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "sentencepiece.bpe.model").write_bytes(pieces.getvalue())
    tokenizer = transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES)
    tokenizer.save_pretrained(folder)
    model = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(vocab_size=len(tokenizer), **SHAPE))
    model.model.decoder.layer_norm.bias.data += 50 * model.model.shared.weight.data[tokenizer.eos_token_id]
    model.save_pretrained(folder)


def memory(corpus: Path, work: Path) -> dict[str, float]:
    """The peak of all processes together, from preparing through validation and merging to scoring."""
    (work / "text").mkdir(exist_ok=True)
    for name in (f"{split}.en-zh.{side}" for split in LINES for side in ("en", "zh")):
        lines = islice(read_lines(corpus / name), LINES[name.split(".")[0]])
        (work / "text" / name).write_text("".join(line + "\n" for line in lines), encoding="utf-8")
    flags = f"--init-from {work / 'model'} --lora {RANK} --lang-pairs en-zh --updates 2 --device cpu"
    peak_gb = measure(f"cmpt train {work / 'text'} --out {work / 'run'} {flags}", forks=True).peak_gb
    sizes = {"checkpoint_mb": "run/finetune/checkpoint_last.pt", "model_mb": "run/model/model.safetensors"}
    return {"peak_gb": peak_gb} | {name: (work / path).stat().st_size / 1e6 for name, path in sizes.items()}


def speed(work: Path, updates: int) -> dict[str, Any]:
    """In CPU seconds, in turns, on the same batches. They are sorted by length, so that peft pads less."""
    ours, batches = our_updates(work)
    sides = {"ours": ours, "peft": peft_updates(work / "nllb")}
    seconds: dict[str, list[float]] = {name: [] for name in sides}
    warm_up, timed = batches[0], [batches[1 + number % (len(batches) - 1)] for number in range(updates)]
    for batch in (warm_up, *timed):
        for name, update in sides.items():
            start = time.process_time()
            update(batch)
            seconds[name] += [time.process_time() - start] * (batch is not warm_up)
    return {
        "precision": chosen_precision("auto", "cpu"),
        "threads": torch.get_num_threads(),
        "target_tokens": [batch["ntokens"] for batch in timed],
        "target_slots": [batch["target"].numel() for batch in timed],
        "cpu_seconds": seconds,
        "times_peft": sum(seconds["peft"]) / sum(seconds["ours"]),
    }


def our_updates(work: Path) -> tuple[Update, list[dict[str, Any]]]:
    """fairseq's trainer with the run's own settings. Also gives one pair to warm up on, and then the batches."""
    settings = Recipe.load(work / "run").stages[-1].settings
    flags = [str(work / "run/data"), "--user-dir", "fairseq_cmpt", "--cpu", "--init-from", str(work / "model")]
    flags += [*settings.arguments(), "--save-dir", str(work / "unused"), "--max-update", "100"]
    cfg = convert_namespace_to_omegaconf(options.parse_args_and_arch(options.get_training_parser(), flags))
    task = tasks.setup_task(cfg.task)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    task.cfg.mixed_batches = False
    task.load_dataset("train")
    dataset = task.dataset("train")
    rows = dataset.batch_by_size(dataset.ordered_indices(), max_tokens=cfg.dataset.max_tokens)
    return lambda batch: trainer.train_step([batch]), [dataset.collater(list(part)) for part in (rows[0][:1], *rows)]


def peft_updates(folder: Path) -> Update:
    """The usual loop, in float32. It trains no embedding and smooths no label, which both cost us time."""

    model = transformers.M2M100ForConditionalGeneration.from_pretrained(folder)
    matrices = ["q_proj", "k_proj", "v_proj", "out_proj", "fc1", "fc2"]
    model = peft.get_peft_model(model, peft.LoraConfig(r=RANK, lora_alpha=32, target_modules=matrices)).train()
    trained, pad = [weight for weight in model.parameters() if weight.requires_grad], model.config.pad_token_id
    optimizer = torch.optim.AdamW(trained, lr=5e-4, fused=True)

    def known(ids: torch.Tensor) -> torch.Tensor:
        return ids.masked_fill(ids >= model.config.vocab_size, 3)  # what we added is unknown to it

    def update(batch: dict[str, Any]) -> None:
        source, previous = (known(batch["net_input"][name]) for name in ("src_tokens", "prev_output_tokens"))
        labels = known(batch["target"]).masked_fill(batch["target"] == pad, -100)
        inputs = {"input_ids": source, "attention_mask": source != pad, "decoder_input_ids": previous}
        model(**inputs, labels=labels, use_cache=False).loss.backward()
        torch.nn.utils.clip_grad_norm_(trained, 1)
        optimizer.step()
        optimizer.zero_grad()

    return update


if __name__ == "__main__":
    main()
