"""Lists the files that release 1 wrote into a folder. It kept no record, so they follow from the folder's JSON.

The other migrations are in `saved/migrations/`. This one is here because `ownership.py` needs it.
"""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

_RUN_NAMES = (
    *("settings.json", "plan.json", "scores.json", "report.html", "valid.labels", "test.labels", "tensorboard"),
    *("data", "encoder", "stage1", "stage2", "tagging", "finetune", "model", "valid", "test"),
)


def unrecorded_contents(folder: Path) -> tuple[str, list[str]] | None:
    """The folder's kind and files, or None if release 1 did not write it."""
    if vocabulary := _release_1_json(folder / "vocabulary.json", "fingerprint"):
        pieces = ["vocab.txt"] if "wordpiece" in vocabulary else ["sentencepiece.model", "dict.txt"]
        files = ["vocabulary.json", *pieces]
        if report := _release_1_json(folder / "report.json", "annotation"):
            return "data folder", [*files, "report.json", *_data_files(report)]
        if _release_1_json(folder / "cmpt.json", "network"):
            if (folder / "shared_vocabulary.json").exists():
                return "CTranslate2 export", [*files, "cmpt.json", "model.bin", "config.json", "shared_vocabulary.json"]
            return "model folder", [*files, "cmpt.json", "model.safetensors"]
    if _release_1_json(folder / "settings.json", "fairseq_flags"):
        return "run folder", [name for name in _RUN_NAMES if (folder / name).exists()]
    scores = _release_1_json(folder / "scores.json", "format")
    if scores and folder.name in ("valid", "test") and _release_1_json(folder.parent / "settings.json", "preset"):
        texts = [f"{name}.{ending}" for name in scores if name != "format" for ending in ("src", "ref", "hyp")]
        return "scores folder", ["scores.json", *texts]
    return None


def _release_1_json(path: Path, key: str) -> dict[str, Any]:
    """The file's content if it is of format 1 and has this key, or else nothing."""
    try:
        content = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return content if isinstance(content, dict) and content.get("format") == 1 and key in content else {}


def _data_files(report: dict[str, Any]) -> Iterator[str]:
    for name, text in report.get("texts", {}).items():
        for split in (split for split, parts in text["splits"].items() if any(lines for _, lines in parts)):
            for language in name.split("-"):
                prefix = f"{split}.{name}.{language}" if "-" in name else f"{split}.{language}"
                yield from (f"{prefix}.bin", f"{prefix}.idx")
                if split != "train":
                    yield f"held_out/{prefix}"
    labelled = [f"{name}.tags" for name, counts in report["annotation"].items() if counts["sentences"]]
    labelled += [f"{split}.nli" for split in report.get("pairs", ())]
    yield from (f"{name}.{part}.npy" for name in labelled for part in ("values", "ends"))
    if labelled:
        yield "labels.json"
