"""The table of experiments. A new row gets a result file of its name, and a place in the docs' table of its kind."""

from dataclasses import dataclass, replace
from typing import NamedTuple

from benchmarks.aligning import AligningSpeed, FromDocuments, Mismatched, PeopleAligned, RunningText
from benchmarks.bench import Measurement
from benchmarks.domains import OtherDomain
from benchmarks.estimates import Estimates
from benchmarks.formats import Formats
from benchmarks.quality import NLI, Ablation, Training, ZeroShot
from benchmarks.references import References
from benchmarks.repairs import Repairs
from benchmarks.scale import Scale
from benchmarks.spellings import Spellings, SpellingsOnMoreLines
from benchmarks.tags import Tags
from benchmarks.training_speed import ALL_LOSSES, AS_THE_PRESETS, BART, OURS, STOCK, TrainingSpeed
from benchmarks.translating_speed import FasterModel, TranslatingSpeed
from benchmarks.updating import LargeMemory, Selecting, Updating


class Published(NamedTuple):
    split: str
    metric: str
    score: float
    system: str


@dataclass(frozen=True)
class Experiment:
    title: str
    measurement: Measurement
    published: tuple[Published, ...] = ()  # the README quotes the first
    in_readme: bool = True  # where it has a table for this kind


def _training(corpus: str, directions: str, minutes: int, cores: int = 1) -> Training:
    return Training(corpora=(corpus,), directions=directions, length=f"--minutes {minutes}", cores=cores)


def _repairs(corpus: str, directions: str, updates: int) -> Repairs:
    """With a small model, whose mistakes give the repairs something to do."""
    length, flags = f"--updates {updates}", "--preset quick --shares 0,0,1"
    model = Training(corpora=(corpus,), directions=directions, length=length, flags=flags, cores=1)
    return Repairs(corpora=(corpus,), model=model, cores=1)


def _news(language: str, dictionaries: tuple[str, ...]) -> OtherDomain:
    return OtherDomain(
        corpora=(f"prose/bible_{language}", "prose/news_en", "prose/news_mono_en"),
        direction=f"{language}-en",
        scored="prose/news_en",
        dictionaries=tuple(f"dictionaries/{name}.{language}-en.tsv" for name in dictionaries),
        length="--minutes 20",
        cores=1,
    )


def _estimates(repairs: Repairs) -> Estimates:
    return Estimates(corpora=repairs.corpora, model=repairs.model, cores=1)


def _running_text(corpus: str, direction: str, start: int, units: int) -> dict[str, Experiment]:
    """Many documents, and one alone."""
    many, name = (
        RunningText(corpora=(f"prose/{corpus}",), direction=direction, start=start, units=units, cores=1),
        corpus.replace("_", "-"),
    )
    alone = replace(many, split="test", start=0, units=400, per_document=400)
    return {
        f"aligning-{name}": Experiment(f"`{corpus}`", many),
        f"aligning-{name}-400": Experiment(f"`{corpus}`", alone),
    }


_ALIGNING_SPEED = AligningSpeed(corpora=("prose/bible_bo",), direction="bo-zh", units=30_000, missing=0.02, cores=1)
_MISMATCHED = ("prose/bible_bo", "prose/kangyur", "prose/americas", "parallel/tatoeba", "parallel/l10n_deepin")
_MULTI30K = ("multi30k",)
_CHEROKEE = _training("prose/chren", "chr-en", 25)
_MESSAGES = _training("parallel/l10n_*", "bo-zh,ug-zh,mn-zh", 20)
_REPAIRED_MESSAGES = _repairs("parallel/l10n_*", "bo-zh,ug-zh,mn-zh,en-zh", 1500)
_REPAIRED_KANGYUR = _repairs("prose/kangyur", "bo-en", 1200)
_REPAIRED_CHEROKEE = _repairs("prose/chren", "chr-en", 1200)
_REPAIRED_QURAN = _repairs("prose/quran", "ug-zh", 800)
_REPAIRED_NEWS = replace(_REPAIRED_MESSAGES, corpora=("parallel/ntrex",))
_CHREN_PAPER = "the corpus's paper, its best system"
_WINNER, _BILINGUAL = "the 2021 contest's winner, with more text", "Helsinki's bilingual Transformer"
_SNLI = NLI(corpora=("snli",), encoder="google-bert/bert-base-cased")
_ON_A_CPU = {
    "Stock fairseq": STOCK,
    "transformers' BART": BART,
    "Ours": OURS,
    "Ours, `--sampled-softmax 512`": f"{OURS} --sampled-softmax 512",
}
_BY_CORES = {
    "One thread": f"OMP_NUM_THREADS=1 {AS_THE_PRESETS}",
    "Two threads": AS_THE_PRESETS,
    "Two threads that never sleep": f"OMP_WAIT_POLICY=active {AS_THE_PRESETS}",
}
_BY_TOOLS = {
    "As it comes": AS_THE_PRESETS,
    "No compiler": f"PATH= {AS_THE_PRESETS}",
    "No compiler, and no `libgomp`": f"PATH= NUMBA_THREADING_LAYER=workqueue {AS_THE_PRESETS}",
    "`CMPT_NO_KERNELS=1`": f"CMPT_NO_KERNELS=1 {AS_THE_PRESETS}",
}
_TINY = TrainingSpeed(
    corpora=_MULTI30K,
    layers=4,
    width=128,
    feed_forward=256,
    heads=4,
    pieces=8000,
    batch_pairs=128,
    updates=16,
    systems=_ON_A_CPU,
)
_BASE = replace(_TINY, layers=128, width=256, feed_forward=512, heads=8, pieces=135_359, batch_pairs=32, updates=4)
_ON_A_GPU = replace(_BASE, corpora=(), device="cuda", batch_pairs=256, rounds=1)
_WITH_GRAPHS = {"All losses, `--cuda-graphs`": f"{ALL_LOSSES} --cuda-graphs"}

EXPERIMENTS = {
    "messages": Experiment("Software messages", _MESSAGES),
    "messages-with-english": Experiment(
        "Software messages, with English", replace(_MESSAGES, directions="bo-zh,ug-zh,mn-zh,en-zh"), in_readme=False
    ),
    "messages-briefly": Experiment("Software messages", replace(_MESSAGES, length="--minutes 3", cores=2)),
    "bible-bo": Experiment("The Bible", _training("prose/bible_bo", "bo-zh", 20)),
    "sorbian": Experiment(
        "WMT20",
        _training("prose/sorbian", "hsb-de", 60),
        (Published("test", "bleu", 47, "about that by CUNI, from the same pairs"),),
    ),
    "kangyur": Experiment("The Kangyur", _training("prose/kangyur", "bo-en", 60)),
    "from-cherokee": Experiment("ChrEn", _CHEROKEE, (Published("test", "bleu", 15.8, _CHREN_PAPER),)),
    "into-cherokee": Experiment(
        "ChrEn", _training("prose/chren", "en-chr", 60), (Published("test", "bleu", 12.7, _CHREN_PAPER),)
    ),
    "bribri": Experiment(
        "AmericasNLP",
        _training("prose/americas", "es-bzd", 20),
        (Published("test", "chrf", 16.5, _WINNER), Published("valid", "chrf", 11.3, _BILINGUAL)),
    ),
    "guarani": Experiment(
        "AmericasNLP",
        _training("prose/americas", "es-gn", 20),
        (Published("test", "chrf", 33.6, _WINNER), Published("valid", "chrf", 23.8, _BILINGUAL)),
    ),
    "news-uyghur": Experiment("News", _news("ug", ("apertium", "wiktionary"))),
    "news-tibetan": Experiment("News", _news("bo", ("gatitos", "wiktionary"))),
    "multi30k": Experiment(
        "Multi30k",
        replace(
            _training("multi30k", "en-de", 86),
            flags="--preset tiny --vocab-size 10000 --shares 0,0,1",  # Transformer-Tiny's shape and size
            tokenised_bleu=True,
        ),
        (Published("test", "tokenised_bleu", 41.02, "Transformer-Tiny, of the same size"),),
    ),
    "stages": Experiment(
        "Multi30k",
        Ablation(
            corpora=_MULTI30K,
            direction="en-de",
            pairs=5000,
            length="--minutes 6",
            cores=1,
            variants={
                "A plain Transformer": "--shares 0,0,1 -- --denoising-share 0 --no-deepnorm",
                "CMPT, as it comes": "",
                "without code-switched denoising": "-- --denoising-share 0",
                "without either stage": "--shares 0,0,1",
                "without the masked LM": "-- --mlm-weight 0",
                "without the contrastive loss": "-- --contrastive-weight 0",
            },
        ),
    ),
    "zero-shot": Experiment(
        "German to French", ZeroShot(corpora=_MULTI30K, pairs=("en-de", "en-fr"), pivot="en", length="--updates 2000")
    ),
    "snli": Experiment("None, the default", _SNLI, (Published("test", "accuracy", 88.6, "the paper"),)),
    "snli-linguistic": Experiment(
        "`--objectives pos,synset`",
        replace(_SNLI, flags="--objectives pos,synset"),
        (Published("test", "accuracy", 90.4, "the paper"),),
    ),
    "training-tiny": Experiment("`cmpt_tiny`", _TINY),
    "training-small": Experiment(
        "`cmpt_small`", replace(_TINY, layers=6, width=256, feed_forward=1024, heads=8, pieces=16_000, updates=8)
    ),
    "training-base": Experiment("`cmpt_base`", replace(_BASE, rounds=1)),
    "training-cores": Experiment("Cores", replace(_TINY, layers=2, systems=_BY_CORES), in_readme=False),
    "training-tools": Experiment("Tools", replace(_TINY, layers=2, systems=_BY_TOOLS), in_readme=False),
    "translating-messages": Experiment("Software messages", TranslatingSpeed(model=_REPAIRED_MESSAGES.model, copies=2)),
    "translating-prose": Experiment("Cherokee prose", TranslatingSpeed(model=_CHEROKEE), in_readme=False),
    "translating-faster": Experiment(
        "Software messages",
        FasterModel(
            model=replace(_REPAIRED_MESSAGES.model, flags="--preset tiny --shares 0,0,1"),
            flags="-- --encoder-layers 6 --decoder-layers 2",
            beam=3,
        ),
        in_readme=False,
    ),
    "formats": Experiment(
        "News",
        Formats(
            corpora=("parallel/ntrex",),
            model=_REPAIRED_MESSAGES.model,
            direction="en-zh",
            paragraphs=(50, 500),
            cores=1,
        ),
    ),
    "scale": Experiment(
        "Multi30k, spliced",
        Scale(corpora=_MULTI30K, direction="en-de", prepared_pairs=(10**5, 10**6, 10**7), scored_lines=(10**4, 10**5)),
    ),
    "repairs-messages": Experiment("Messages", _REPAIRED_MESSAGES),
    "repairs-cherokee": Experiment("ChrEn", _REPAIRED_CHEROKEE),
    "repairs-kangyur": Experiment("Kangyur", _REPAIRED_KANGYUR),
    "repairs-quran": Experiment("Quran", _REPAIRED_QURAN),
    "repairs-news": Experiment("News, by the messages' model", _REPAIRED_NEWS),
    "estimates-messages": Experiment("Messages", _estimates(_REPAIRED_MESSAGES)),
    "estimates-cherokee": Experiment("ChrEn", _estimates(_REPAIRED_CHEROKEE)),
    "estimates-kangyur": Experiment("Kangyur", _estimates(_REPAIRED_KANGYUR)),
    "estimates-quran": Experiment("Quran", _estimates(_REPAIRED_QURAN)),
    "estimates-news": Experiment("News, by the messages' model", _estimates(_REPAIRED_NEWS)),
    "estimates-bible": Experiment(
        "The Bible, by the Kangyur's model", _estimates(replace(_REPAIRED_KANGYUR, corpora=("prose/bible_bo",)))
    ),
    "tags-messages": Experiment(
        "Messages", Tags(corpora=("parallel/l10n_*",), model=_REPAIRED_MESSAGES.model, cores=1)
    ),
    "tags-kangyur": Experiment(
        "Kangyur",
        Tags(
            corpora=("prose/kangyur", "dictionaries"),
            model=_REPAIRED_KANGYUR.model,
            dictionaries=("dictionaries/wiktionary.bo-en.tsv", "dictionaries/gatitos.bo-en.tsv"),
            cores=1,
        ),
    ),
    "spellings-messages": Experiment(
        "Messages", Spellings(corpora=("parallel/l10n_*",), model=_REPAIRED_MESSAGES.model, cores=1)
    ),
    "spellings-mongolian": Experiment(
        "300 of UKUI's messages",
        SpellingsOnMoreLines(
            corpora=("parallel/l10n_ukui",),
            direction="mn-zh",
            test_lines=300,
            flags="--updates 400 --preset quick --shares 0,0,1",
            cores=1,
        ),
    ),
    "spellings-chinese": Experiment(
        "Messages",
        Spellings(corpora=("parallel/l10n_*",), model=_repairs("parallel/l10n_*", "zh-en", 600).model, cores=1),
    ),
    "update": Experiment(
        "Messages, with everyday Uyghur",
        Updating(corpora=("prose/tatoeba_ug",), model=_REPAIRED_MESSAGES.model, direction="ug-zh", cores=1),
    ),
    "select": Experiment(
        "LibreOffice's messages, for a model of 3,179 others",
        Selecting(
            corpora=("parallel/l10n_libreoffice",),
            model=replace(_repairs("", "en-zh", 200).model, corpora=("parallel/l10n_ukui", "parallel/l10n_mediawiki")),
            cores=1,
        ),
    ),
    "memory": Experiment("Kangyur", LargeMemory(corpora=("prose/kangyur",), model=_REPAIRED_KANGYUR.model, cores=1)),
    "aligning-article": Experiment("Text+Berg", PeopleAligned(corpora=("alignment",), direction="de-fr", cores=1)),
    **_running_text("bible_bo", "bo-zh", 9500, 4000),
    **_running_text("bible_ug", "ug-zh", 9500, 4000),
    **_running_text("kangyur", "bo-en", 60_000, 8000),
    "aligning-training": Experiment(
        "`bible_bo`",
        FromDocuments(
            corpora=("prose/bible_bo",),
            direction="bo-zh",
            start=20_778,
            units=6000,
            length="--updates 500",
            flags="--preset quick --shares 0,0,1",
            cores=1,
        ),
    ),
    "aligning-speed": Experiment("`bible_bo`", _ALIGNING_SPEED),
    "aligning-speed-one": Experiment("`bible_bo`", replace(_ALIGNING_SPEED, per_document=30_000)),
    "aligning-speed-large": Experiment("`bible_bo`", replace(_ALIGNING_SPEED, units=300_000)),
    "mismatches": Experiment("Mismatched pairs", Mismatched(corpora=_MISMATCHED, most_rows=10_000, cores=1)),
    "references": Experiment("Human translations", References(corpora=("parallel/*", "prose/*", "multi30k"))),
    "gpu": Experiment(
        "5 to 45 pieces",
        replace(
            _ON_A_GPU,
            lengths=(5, 45),
            updates=8,
            systems={
                "Translation, `--checkpoint-activations`": f"{OURS} --checkpoint-activations",
                "Translation, `--cuda-graphs`": f"{OURS} --cuda-graphs",
                **_WITH_GRAPHS,
            },
        ),
        in_readme=False,
    ),
    "gpu-longest": Experiment(
        "110 to 117 pieces", replace(_ON_A_GPU, lengths=(110, 117), updates=3, systems=_WITH_GRAPHS), in_readme=False
    ),
}
