"""Repeats a run of `cmpt nli train --objectives none` with `transformers`' classifier, on the very same batches.

python -m benchmarks.snli_baseline RESULT.json TRAIN VALID TEST OUT takes the run's settings from its result, and leaves
in OUT what `benchmarks.snli` reads.
"""

import json
import sys
from dataclasses import fields, replace
from pathlib import Path

import torch
import transformers

from benchmarks.setting import BASELINE_FOLDER
from fairseq_cmpt.nli.dataset import NLIDataset, nli_pairs
from fairseq_cmpt.nli.metrics import score_labels
from fairseq_cmpt.nli.options import NLIOptions
from fairseq_cmpt.nli.pairs import LABELS
from fairseq_cmpt.nli.prepare import prepare_nli
from fairseq_cmpt.nli.run import encoder_folder, plan_nli
from fairseq_cmpt.nn.hardware import default_device, has_fast_bf16
from fairseq_cmpt.pipeline.fingerprints import fingerprint
from fairseq_cmpt.pipeline.run_folder import ENCODER_FOLDER
from fairseq_cmpt.pipeline.settings import Settings
from fairseq_cmpt.saved.card import ModelCard
from fairseq_cmpt.saved.checkpoints import BEST_CHECKPOINT
from fairseq_cmpt.saved.stored_model import load_pickled_tensors
from fairseq_cmpt.schedule.budget import Budget
from fairseq_cmpt.support.storage import write_json
from fairseq_cmpt.text.wordpieces import load_tokenizer

_BATCH_PAIRS = 64


def main(result: Path, train: Path, valid: Path, test: Path, out: Path) -> None:
    settings, files = json.loads(result.read_bytes())["settings"], {"train": train, "valid": valid, "test": test}
    if settings["corpus"] != fingerprint((path, split) for split, path in files.items()):
        sys.exit(f"{result} was measured on other files")
    names = {field.name for field in fields(NLIOptions)} - {"data", "flags"}
    options = NLIOptions(**{name: settings.get(name) for name in names})
    out.mkdir(exist_ok=True)
    encoder = encoder_folder(name := settings.get("encoder_name", settings["encoder"]), out / ENCODER_FOLDER)
    if not (out / "data").exists():
        prepare_nli(files, ModelCard.load(encoder).tokenizer, out / "data", options.data)
    options = options.settled(len(nli_pairs(out / "data", "train")), ModelCard.load(encoder).config.width, settings)
    ((ours, updates),) = plan_nli(out, encoder, options, options.examples_per_update())
    own = ("--user-dir", str(BASELINE_FOLDER), "--attention", "eager", "--pretrained", name)
    theirs = replace(
        ours, start=None, settings=ours.settings | Settings(task="baseline_nli", arch="baseline_bert", others=own)
    )
    theirs.run(Budget(updates))

    config = transformers.AutoConfig.from_pretrained(name, num_labels=len(LABELS))
    model = transformers.AutoModelForSequenceClassification.from_config(config)
    weights = load_pickled_tensors(theirs.folder / BEST_CHECKPOINT)["model"]
    model.load_state_dict({name.removeprefix("bert."): weight for name, weight in weights.items()})
    scores = {}
    for split in ("valid", "test"):
        predicted, gold = classify(model.eval().to(default_device()), out / "data", split)
        (out / f"{split}.labels").write_text("".join(f"{label}\n" for label in predicted), encoding="utf-8")
        scores[split] = score_labels(predicted, gold, LABELS)
    write_json(out / "settings.json", settings | {"system": "transformers"})
    write_json(out / "scores.json", scores)


@torch.inference_mode()
def classify(model: transformers.PreTrainedModel, data: Path, split: str) -> tuple[list[str], list[str]]:
    """The predicted labels and the right ones."""
    pairs, device = nli_pairs(data, split), model.device
    assert pairs is not None
    dataset = NLIDataset(pairs, load_tokenizer(data), model.config.max_position_embeddings, seed=1)
    labels = torch.empty(2, len(dataset), dtype=torch.long)
    for chosen in torch.tensor(dataset.lengths).argsort().split(_BATCH_PAIRS):
        batch = dataset.collater(chosen.tolist())
        tokens, types = (batch["net_input"][name].to(device) for name in ("src_tokens", "token_types"))
        with torch.autocast(device.type, torch.bfloat16, enabled=has_fast_bf16(device.type)):
            logits = model(tokens, tokens != dataset.tokenizer.pad, types).logits
        labels[:, chosen] = torch.stack([logits.argmax(1).cpu(), batch["target"]])
    predicted, gold = ([LABELS[number] for number in row] for row in labels.tolist())
    return predicted, gold


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
