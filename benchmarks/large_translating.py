"""A model of NLLB-600M's shape, imported and trimmed, against `transformers`' `generate`.

    python -m benchmarks.large_translating CORPUS --work DIR --out benchmarks/results/large_translating.json

CORPUS has train and valid text for en-zh. The weights are random, so every system writes as many pieces as the
batch's longest reference has. Systems take turns on the same batches, and the figures are of CPU time.
"""

import argparse
import io
import time
from collections import Counter
from collections.abc import Callable
from itertools import product
from pathlib import Path
from typing import Any

import torch
import transformers
from sentencepiece import SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

from benchmarks.measuring import measure
from benchmarks.recording import write_result
from fairseq_cmpt.support.cores import usable_cores
from fairseq_cmpt.text.lines import read_lines
from fairseq_cmpt.translation.loading import Loaded
from fairseq_cmpt.translation.search import Batch, SearchOptions

_PIECES, _LEARNT_PIECES, _IDS = 256_000, 16_000, 256_206
_YI = [chr(code) for code in range(0xA000, 0xA000 + 500)]  # a script that the corpus lacks
Translate = Callable[[list[str], int, int], list[list[int]]]  # from lines, a beam and a length


def write_nllb_600m(folder: Path, corpus: Path) -> None:
    """Its BPE is learnt from the corpus, and filled up with pieces that stand for the other 200 languages'."""
    lines, learnt = (line for path in sorted(corpus.glob("train.*")) for line in read_lines(path)), io.BytesIO()
    options: dict[str, Any] = {"model_type": "bpe", "vocab_size": _LEARNT_PIECES, "minloglevel": 2}
    SentencePieceTrainer.train(sentence_iterator=lines, model_writer=learnt, **options)
    model = ModelProto.FromString(learnt.getvalue())
    for piece in [*_YI, *map("".join, product(_YI, _YI))][: _PIECES - len(model.pieces)]:
        model.pieces.add(piece=piece, score=-len(model.pieces))
    folder.mkdir(parents=True)
    (folder / "sentencepiece.bpe.model").write_bytes(model.SerializeToString())
    transformers.NllbTokenizer.from_pretrained(folder, extra_special_tokens=FAIRSEQ_LANGUAGE_CODES).save_pretrained(
        folder
    )
    torch.manual_seed(0)
    network = transformers.M2M100ForConditionalGeneration(transformers.M2M100Config(vocab_size=_IDS))
    network.save_pretrained(folder, max_shard_size="1GB")


def ours(folder: Path) -> Translate:
    translator = Loaded.of(folder, "cpu").translator()
    tokenizer = translator.tokenizer

    def translate(lines: list[str], beam: int, length: int) -> list[list[int]]:
        sources = [tokenizer.source_frame("zh", "en").around(ids) for ids in tokenizer.encode_batch(lines)]
        batch = Batch(sources, "zh", tokenizer.target_frame("zh").before, length)
        return [best.ids for (best,) in translator.engine.search([batch], SearchOptions(beam=beam))]

    return translate


def theirs(folder: Path) -> Translate:
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder, src_lang="eng_Latn")
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(folder)
    tag = tokenizer.convert_tokens_to_ids("zho_Hans")

    def translate(lines: list[str], beam: int, length: int) -> list[list[int]]:
        batch = tokenizer(lines, padding=True, return_tensors="pt")
        output = model.generate(**batch, forced_bos_token_id=tag, num_beams=beam, max_length=length + 2)
        return output[:, 2:].tolist()

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--work", type=Path, required=True, help="keeps the models, 5.3 GB, for another run")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--batches", type=int, default=2)
    parser.add_argument("--batch-size", type=int, default=16)
    parser.add_argument("--beams", type=int, nargs="+", default=[1, 4])
    args = parser.parse_args()
    whole, trimmed, exported = (args.work / name for name in ("nllb", "trimmed", "exported"))
    if not exported.exists():
        write_nllb_600m(whole, args.corpus)
        print(measure(f"cmpt import {whole} --trim-to {args.corpus} --out {trimmed}"))
        measure(f"cmpt export {trimmed} --format huggingface --out {exported}")

    tokenizer = Loaded.of(trimmed).card.translating_tokenizer()
    pairs = list(zip(*(read_lines(args.corpus / f"valid.en-zh.{code}") for code in ("en", "zh")), strict=True))
    count = args.batches * args.batch_size
    pairs = sorted(pairs[:: len(pairs) // count][:count], key=lambda pair: len(tokenizer.encode(pair[0])))
    systems = {"cmpt": ours(trimmed), "transformers": theirs(whole), "transformers_trimmed": theirs(exported)}
    for translate in systems.values():
        translate(["Warm up"], 1, 2)

    figures: dict[str, Any] = {"corpus": args.corpus.name, "sentences": count, "batch_size": args.batch_size}
    figures |= {"threads": usable_cores(), "pieces": len(tokenizer), "transformers": transformers.__version__}
    for beam in args.beams:
        seconds, pieces = dict.fromkeys(systems, 0.0), Counter[str]()
        for first in range(0, count, args.batch_size):
            lines, references = zip(*pairs[first : first + args.batch_size], strict=True)
            for name, translate in systems.items():
                start = time.process_time()
                found = translate(list(lines), beam, max(map(len, tokenizer.encode_batch(references))))
                seconds[name] += time.process_time() - start
                pieces[name] += sum(map(len, found))
        slower = {name: seconds[name] / seconds["cmpt"] for name in systems if name != "cmpt"}
        figures[f"beam_{beam}"] = {"cpu_seconds": seconds, "pieces_written": pieces, "times_as_long": slower}
        print(beam, figures[f"beam_{beam}"], flush=True)
    write_result(args.out, figures)


if __name__ == "__main__":
    main()
