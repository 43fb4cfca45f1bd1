"""Tiny random models, saved by `transformers` in the layouts that `cmpt import` reads."""

import io
import string

import torch
import transformers
from sentencepiece import SentencePieceTrainer

from helpers import lines_of, write

ENGLISH = ["dog", "cat", "man", "runs", "sleeps", "red", "the", "garden"]
WORDPIECES = [
    *("[PAD]", "[unused1]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"),
    *ENGLISH,
    *("can", "##not", "we", "##ed", "##ing", "air", "##plan", "lady"),
    *string.ascii_letters + string.digits + string.punctuation,
    *(f"##{letter}" for letter in string.ascii_letters),
]
_SIZES = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 64}


def write_bert(folder):
    write(folder / "vocab.txt", WORDPIECES)
    write(folder / "tokenizer_config.json", ['{"do_lower_case": false}'])
    config = transformers.BertConfig(vocab_size=len(WORDPIECES), max_position_embeddings=64, **_SIZES)
    return _saved(transformers.BertForPreTraining, config, folder)


def write_xlm_roberta(folder):
    config = transformers.XLMRobertaConfig(
        vocab_size=_write_sentencepiece(folder),
        max_position_embeddings=66,
        type_vocab_size=1,
        layer_norm_eps=1e-5,
        **_SIZES,
    )
    return _saved(transformers.XLMRobertaForMaskedLM, config, folder)


def write_authors_model(folder):
    """As released: a pickled BART state dict, here with a head of its own."""
    sizes = {"layers": 3, "ffn_dim": 24, "attention_heads": 4}
    config = transformers.BartConfig(
        vocab_size=_write_sentencepiece(folder),
        d_model=16,
        max_position_embeddings=32,
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
    )
    model = _saved(transformers.BartForConditionalGeneration, config, folder)
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict() | {"sim_head.weight": torch.ones(2, 2)}, folder / "pytorch_model.bin")
    return model


def _write_sentencepiece(folder):
    """With SentencePiece's default folding, as XLM-R's has. Returns the number of XLM-R's ids."""
    text = [*lines_of("nli_align.txt"), *lines_of("spm_roundtrip.zh"), " ".join(ENGLISH), string.printable[:94]] * 3
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(text), model_writer=model, vocab_size=160, character_coverage=1.0, minloglevel=2
    )
    folder.mkdir(exist_ok=True)
    (folder / "sentencepiece.bpe.model").write_bytes(model.getvalue())
    return 160 + 2


def _saved(kind, config, folder):
    torch.manual_seed(0)
    model = kind(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # so that a misplaced bias or gain shows
            parameter.add_(0.05 * torch.randn_like(parameter))
    model.save_pretrained(folder)
    return model
