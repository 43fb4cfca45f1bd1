"""Tiny random models, saved by `transformers` in the layouts that `cmpt import` reads."""

import io
import json
import string

import torch
import transformers
from sentencepiece import SentencePieceProcessor, SentencePieceTrainer
from sentencepiece.sentencepiece_model_pb2 import ModelProto
from transformers.models.nllb.tokenization_nllb import FAIRSEQ_LANGUAGE_CODES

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
_TRANSLATOR = {
    "d_model": 32,
    "max_position_embeddings": 128,
    "init_std": 0.2,  # so that what it writes depends on what it reads
    **{f"{stack}_layers": 2 for stack in ("encoder", "decoder")},
    **{f"{stack}_attention_heads": 2 for stack in ("encoder", "decoder")},
    **{f"{stack}_ffn_dim": 48 for stack in ("encoder", "decoder")},
    **{f"{stack}_layerdrop": 0.0 for stack in ("encoder", "decoder")},
}
TEXT = [
    *lines_of("nli_align.txt"),
    *lines_of("clean.zh"),
    *lines_of("clean.bo"),
    *(" ".join(ENGLISH), string.printable[:94]),
]


def write_bert(folder):
    write(folder / "vocab.txt", WORDPIECES)
    write(folder / "tokenizer_config.json", ['{"do_lower_case": false}'])
    config = transformers.BertConfig(vocab_size=len(WORDPIECES), max_position_embeddings=64, **_SIZES)
    return _saved(transformers.BertForPreTraining, config, folder)


def write_xlm_roberta(folder):
    config = transformers.XLMRobertaConfig(
        vocab_size=write_sentencepiece(folder),
        max_position_embeddings=66,
        type_vocab_size=1,
        layer_norm_eps=1e-5,
        **_SIZES,
    )
    return _saved(transformers.XLMRobertaForMaskedLM, config, folder)


def write_multilingual_minilm(folder, keeps_sentencepiece):
    """A BERT with XLM-R's tokenizer, and embeddings to spare."""
    config = transformers.BertConfig(vocab_size=write_sentencepiece(folder) + 5, max_position_embeddings=128, **_SIZES)
    _saved_with(transformers.XLMRobertaTokenizer.from_pretrained(folder), transformers.BertModel, config, folder)
    if not keeps_sentencepiece:
        (folder / "sentencepiece.bpe.model").unlink()


def write_authors_model(folder):
    """As released: a pickled BART state dict, here with a head of its own."""
    sizes = {"layers": 3, "ffn_dim": 24, "attention_heads": 4}
    config = transformers.BartConfig(
        vocab_size=write_sentencepiece(folder),
        d_model=16,
        max_position_embeddings=32,
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
    )
    model = _saved(transformers.BartForConditionalGeneration, config, folder)
    (folder / "model.safetensors").unlink()
    torch.save(model.state_dict() | {"sim_head.weight": torch.ones(2, 2)}, folder / "pytorch_model.bin")
    return model


def write_nllb(folder, text=None, pieces=300, **sizes):
    """As transformers 5 saves it: tokenizer.json, with all 202 language codes. Returns the model and its tokenizer.

    Its BPE is learnt from `text`, by default English, Chinese and Tibetan. `sizes` are settings of its config.
    """
    write_sentencepiece(folder, text or TEXT, pieces, "bpe")
    # As published: fairseq's four special tokens, the pieces, the codes, and <mask>.
    pieces = _pieces(folder / "sentencepiece.bpe.model")
    symbols = ["<s>", "<pad>", "</s>", "<unk>", *pieces, *FAIRSEQ_LANGUAGE_CODES, "<mask>"]
    halves = [(piece[:cut], piece[cut:]) for piece in pieces for cut in range(1, len(piece))]
    known, model = set(pieces), ModelProto.FromString((folder / "sentencepiece.bpe.model").read_bytes())
    tokenizer = transformers.NllbTokenizer(
        {symbol: index for index, symbol in enumerate(symbols)},
        [pair for pair in halves if known.issuperset(pair)],
        _spm_precompiled_charsmap=model.normalizer_spec.precompiled_charsmap,
    )
    (folder / "sentencepiece.bpe.model").unlink()
    write(folder / "README.md", ["---", "license: cc-by-nc-4.0", "---"])
    config = transformers.M2M100Config(vocab_size=len(tokenizer) + 2, **_TRANSLATOR | sizes)
    return _saved_with(tokenizer, transformers.M2M100ForConditionalGeneration, config, folder)


def write_m2m100(folder):
    """Its ids are in another order than its SentencePiece model's, and some pieces have none."""
    write_sentencepiece(folder, TEXT, 300, "bpe")
    pieces = ["<s>", "<pad>", "</s>", "<unk>", *sorted(_pieces(folder / "sentencepiece.bpe.model"))[:-3]]
    tokenizer = transformers.M2M100Tokenizer(
        _ids(folder / "vocab.json", pieces), str(folder / "sentencepiece.bpe.model")
    )
    config = transformers.M2M100Config(vocab_size=len(pieces) + 108, **_TRANSLATOR)
    return _saved_with(tokenizer, transformers.M2M100ForConditionalGeneration, config, folder)


def write_mbart25(folder, kind="MBartTokenizer", activation="gelu"):
    write_sentencepiece(folder, TEXT, 220)
    tokenizer = getattr(transformers, kind).from_pretrained(folder)
    config = transformers.MBartConfig(
        vocab_size=len(tokenizer), scale_embedding=True, activation_function=activation, **_TRANSLATOR
    )
    return _saved_with(tokenizer, transformers.MBartForConditionalGeneration, config, folder)


def write_mbart50(folder):
    return write_mbart25(folder, "MBart50Tokenizer", "relu")


def write_marian(folder, tags=(), separate=False):
    """From English into Chinese, with a SentencePiece model for each."""
    sides = []
    for name, text, size in (("source.spm", [*TEXT[:4], TEXT[-1]], 110), ("target.spm", TEXT[4:], 210)):
        write_sentencepiece(folder, text, size, name=name)
        sides.append(_pieces(folder / name))
    source, target = (
        ["</s>", "<unk>", *tags, *dict.fromkeys(pieces), "<pad>"]
        for pieces in (sides if separate else [sides[0] + sides[1]] * 2)
    )
    tokenizer = transformers.MarianTokenizer(
        *(str(folder / name) for name in ("source.spm", "target.spm")),
        _ids(folder / "vocab.json", source),
        _ids(folder / "target_vocab.json", target) if separate else None,
        source_lang="en",
        target_lang="zho",
        separate_vocabs=separate,
    )
    config = transformers.MarianConfig(
        vocab_size=len(source),
        decoder_vocab_size=len(target),
        share_encoder_decoder_embeddings=not separate,
        pad_token_id=len(source) - 1,
        decoder_start_token_id=len(target) - 1,
        scale_embedding=True,
        activation_function="swish",
        **_TRANSLATOR,
    )
    return _saved_with(tokenizer, transformers.MarianMTModel, config, folder)


def write_bart(folder):
    from tokenizers import ByteLevelBPETokenizer

    learner = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    learner.train_from_iterator(TEXT, 400, 1, show_progress=False, special_tokens=specials)
    folder.mkdir(exist_ok=True)
    learner.save_model(str(folder))
    tokenizer = transformers.BartTokenizer.from_pretrained(folder)
    config = transformers.BartConfig(vocab_size=len(tokenizer), **_TRANSLATOR)
    model, _ = _saved_with(tokenizer, transformers.BartForConditionalGeneration, config, folder)
    model.generation_config.forced_bos_token_id = 0
    model.generation_config.save_pretrained(folder)
    return model, tokenizer


def write_sentencepiece(folder, text=None, size=160, kind="unigram", name="sentencepiece.bpe.model"):
    """With SentencePiece's default folding, as XLM-R's has. Returns the number of XLM-R's ids."""
    text = text or [*lines_of("nli_align.txt"), *lines_of("spm_roundtrip.zh"), *TEXT[-2:]]
    model = io.BytesIO()
    SentencePieceTrainer.train(
        sentence_iterator=iter(text * 3),
        model_writer=model,
        model_type=kind,
        vocab_size=size,
        hard_vocab_limit=False,
        character_coverage=1.0,
        minloglevel=2,
    )
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(model.getvalue())
    return len(_pieces(folder / name)) + 5


def _pieces(path):
    processor = SentencePieceProcessor(str(path))
    return processor.id_to_piece(list(range(3, len(processor))))


def _ids(path, pieces):
    path.write_text(json.dumps({piece: index for index, piece in enumerate(pieces)}))
    return str(path)


def _saved_with(tokenizer, kind, config, folder):
    tokenizer.save_pretrained(folder)
    return _saved(kind, config, folder), tokenizer


def _saved(kind, config, folder):
    torch.manual_seed(0)
    model = kind(config).eval()
    with torch.no_grad():
        for parameter in model.parameters():  # so that a misplaced bias or gain shows
            if parameter.requires_grad:
                parameter.add_(0.05 * torch.randn_like(parameter))
        if hasattr(model, "final_logits_bias"):
            model.final_logits_bias.normal_(std=0.1)
    model.save_pretrained(folder)
    return model
