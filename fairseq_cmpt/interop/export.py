"""`cmpt export`."""

from pathlib import Path

from fairseq_cmpt.interop.to_huggingface import write_huggingface
from fairseq_cmpt.saved.arrays import in_float32
from fairseq_cmpt.saved.ctranslate2_files import ctranslate2_files
from fairseq_cmpt.saved.origin import Origin
from fairseq_cmpt.saved.readme import describe
from fairseq_cmpt.saved.stored_model import StoredModel
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import new_folder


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
    else:
        with new_folder(out, "Hugging Face export", overwrite) as folder:
            usage = write_huggingface(stored, folder)
    describe(out, stored.card, origin, format, usage)
