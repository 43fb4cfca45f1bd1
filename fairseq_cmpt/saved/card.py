"""A model's description, which checkpoints, model folders and exports all carry. It needs no torch."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from fairseq_cmpt.nn.config import NetworkConfig, StackConfig
from fairseq_cmpt.saved.migrations.folders import upgraded_card
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.support.storage import FORMAT_VERSION, check_format, read_json, write_json
from fairseq_cmpt.text.framing import Frame
from fairseq_cmpt.text.languages import Direction
from fairseq_cmpt.text.tokenizer import NO_SOURCE_LANGUAGE, Tokenizer

CARD_FILE = "cmpt.json"
CTRANSLATE2_FILE = "model.bin"  # beside the card, in an export


def refuse_missing_model(path: Path) -> None:
    if not path.exists():
        raise UserError(f"{path} does not exist; name a model folder or a checkpoint")


@dataclass(frozen=True)
class Imported:
    """The imported model that this one is, or was fine-tuned from. Its licence applies to both."""

    name: str
    family: str
    license: str | None = None


class TunedSearch(NamedTuple):
    """The search options, tuned on valid, that apply unless the user gives others."""

    length_penalty: float = 1.0
    no_repeat_ngram: int = 0  # for a source without digits or repeats of its own


class Estimator(NamedTuple):
    """What `translation/estimates.py` needs to estimate a line's chrF, and how well that did on valid."""

    weights: dict[str, list[float]]  # by feature: its weight, and the least and the most that count
    lexicon: dict[str, str]  # by a target piece's id: each source piece's id, and its probability in percent
    bias: float = 0.0
    level: float = 0.0  # a line with a lower estimate is listed for review
    correlation: float = 0.0
    best_lines: Sequence[list[float]] = ()  # a share of the lines, their lowest estimate, and their mean chrF


@dataclass(frozen=True)
class ModelCard:
    """Everything about a model but its weights."""

    config: NetworkConfig
    tokenizer: Tokenizer
    targets: tuple[str, ...] = ()  # the languages that its last stage translated into
    labels: dict[str, tuple[str, ...]] = field(default_factory=dict)  # each head's labels, in the order of its outputs
    label_loss: str | None = None  # "binary" or "plain", which decides what the heads' outputs mean
    # By language, the ids of the only pieces that a translation into it may hold. Without an entry, all may be used.
    shortlists: dict[str, tuple[int, ...]] = field(default_factory=dict)
    stale_heads: tuple[str, ...] = ()  # heads that the last stage did not train, so they no longer fit the encoder
    imported: Imported | None = None
    sources: tuple[str, ...] = ()  # the languages that its last stage translated from
    earlier_targets: tuple[str, ...] = ()  # the targets of the models that it was fine-tuned from
    # True for an imported fairseq model, until it is fine-tuned: it then translates as `fairseq-generate` did.
    stock_search: bool = False
    copied_ids: tuple[int, ...] = ()  # pieces that it learnt to copy, which are allowed beside any shortlist
    searches: dict[str, TunedSearch] = field(default_factory=dict)  # by target language, where tuning beat the default
    directions: tuple[Direction, ...] = ()  # all that it was trained on here, in any run; empty if unknown
    estimators: dict[str, Estimator] = field(default_factory=dict)  # by target language, where valid was large enough

    def translating_tokenizer(self) -> Tokenizer:
        """Returns the tokenizer. Refuses a model that cannot translate."""
        if self.tokenizer.wordpiece or not self.config.has_decoder:
            raise UserError("this model is an encoder alone, and cannot translate; name one from cmpt train")
        return self.tokenizer

    def source_frame(self, to: str, source: str | None) -> Frame:
        """Returns the special tokens around a source. The source language is inferred if the model has only one."""
        others = self._sources_into(to)
        return self.source_tokenizer(to, source).source_frame(to, source or (others[0] if len(others) == 1 else None))

    def source_tokenizer(self, to: str, source: str | None) -> Tokenizer:
        """Returns the tokenizer that training used for this source language."""
        tokenizer = self.translating_tokenizer()
        wanted = source and tokenizer.own_code(source)
        trained = (code for code in self._sources_into(to) if not wanted or tokenizer.own_code(code) == wanted)
        first, *others = [*map(tokenizer.for_language, trained)] or [tokenizer]
        if any(other is not first for other in others):
            raise UserError(NO_SOURCE_LANGUAGE)
        return first

    def needs_source_language(self, to: str) -> bool:
        """Whether a translation into `to` is refused without --from."""
        try:
            self.source_frame(to, None)
        except UserError:
            return True
        return False

    def reads(self, language: str) -> bool:
        """True if the model takes `language` as a source. Imports that name no source language accept any."""
        tokenizer = self.translating_tokenizer()
        names_none = bool(self.imported and not tokenizer.needs_source_language)
        return names_none or tokenizer.own_code(language) in tokenizer.languages

    def writes(self, language: str) -> bool:
        """True if the model's last stage translated into `language`."""
        own_code = self.translating_tokenizer().own_code
        return own_code(language) in map(own_code, self.targets)

    def was_trained_on(self, source: str, to: str) -> bool:
        """False only if the model is known not to have learnt this direction. Imports do not list their directions."""
        tokenizer = self.translating_tokenizer()
        source, to = map(tokenizer.own_code, (source, to))
        if tokenizer.has_imported_tag(to) and (
            tokenizer.has_imported_tag(source) or not tokenizer.needs_source_language
        ):
            return True
        return not self.directions or (source, to) in {tuple(map(tokenizer.own_code, one)) for one in self.directions}

    def pivot(self, source: str, to: str) -> str | None:
        """Returns a language that leads from `source` to `to` by trained directions, if the direct one is untrained."""
        if self.was_trained_on(source, to):
            return None
        return next(
            (via for via in self.targets if self.was_trained_on(source, via) and self.was_trained_on(via, to)), None
        )

    def example_direction(self) -> tuple[str, str]:
        """Returns a trained direction, for examples. For a multilingual import, Chinese and English are preferred."""
        if last := [(source, to) for source, to in self.directions if source in self.sources and to in self.targets]:
            return last[0]
        targets = self.targets or self.tokenizer.languages or ("en",)
        target = "zh" if "zh" in targets and self.imported and not self.sources else targets[0]
        others = [code for code in self.sources or self.tokenizer.languages if code != target]
        return "en" if "en" in others and not self.sources else next(iter(others), "en"), target

    def writable_ids(self, language: str) -> list[int]:
        """Returns the sorted ids that a translation into `language` may hold, the end of the sentence included."""
        tokenizer = self.translating_tokenizer()
        listed = self.shortlists.get(language, range(len(tokenizer)))
        return sorted({*listed, *self.copied_ids, tokenizer.eos} - {*tokenizer.banned_ids})

    @classmethod
    def load(cls, folder: Path) -> "ModelCard":
        if not (folder / CARD_FILE).is_file():
            hint = f"did you mean {folder / 'model'}?" if (folder / "model").is_dir() else "name a model folder"
            raise UserError(f"{folder} has no {CARD_FILE}; {hint}")
        return cls._of(read_json(folder / CARD_FILE), Tokenizer.load(folder, may_be_berts=True), folder)

    def save(self, folder: Path) -> None:
        self.tokenizer.save(folder)
        write_json(folder / CARD_FILE, self._description())

    @classmethod
    def from_task_state(cls, state: dict[str, Any], origin: object) -> "ModelCard":
        if "format" not in state:
            raise UserError(f"{origin} was not written by fairseq_cmpt; cmpt import takes a stock fairseq Transformer")
        check_format(state["format"], origin)
        return cls._of(state, Tokenizer.of_fields(state["vocabulary"]), Path(str(origin)))

    def task_state(self) -> dict[str, Any]:
        """Returns the card as a checkpoint stores it, so that the checkpoint translates without its data folder."""
        return {"format": FORMAT_VERSION, "vocabulary": self.tokenizer.stored_fields(), **self._description()}

    def _sources_into(self, to: str) -> list[str]:
        own_code = self.translating_tokenizer().own_code
        return [code for code in self.sources if own_code(code) != own_code(to)]

    def _description(self) -> dict[str, Any]:
        return {
            "network": asdict(self.config),
            "stock_search": self.stock_search,
            "sources": self.sources,
            "targets": self.targets,
            "earlier_targets": self.earlier_targets,
            "directions": self.directions,
            "labels": self.labels,
            "label_loss": self.label_loss,
            "shortlists": {language: " ".join(map(str, ids)) for language, ids in self.shortlists.items()},
            "copied_ids": " ".join(map(str, self.copied_ids)),
            "searches": {language: search._asdict() for language, search in self.searches.items()},
            "estimates": {language: one._asdict() for language, one in self.estimators.items()},
            "stale_heads": self.stale_heads,
            "imported": self.imported and asdict(self.imported),
        }

    @classmethod
    def _of(cls, description: dict[str, Any], tokenizer: Tokenizer, path: Path) -> "ModelCard":
        stored = upgraded_card(description, tokenizer, path)
        stacks = {name: StackConfig(**stored["network"][name]) for name in ("encoder", "decoder")}
        return cls(
            NetworkConfig(**stored["network"] | stacks),
            tokenizer,
            labels={head: tuple(names) for head, names in stored["labels"].items()},
            directions=tuple(map(tuple, stored["directions"])),
            label_loss=stored["label_loss"],
            shortlists={to: tuple(map(int, ids.split())) for to, ids in stored["shortlists"].items()},
            copied_ids=tuple(map(int, stored["copied_ids"].split())),
            searches={to: TunedSearch(**search) for to, search in stored["searches"].items()},
            estimators={to: Estimator(**one) for to, one in stored["estimates"].items()},
            stock_search=stored["stock_search"],
            imported=stored["imported"] and Imported(**stored["imported"]),
            **{name: tuple(stored[name]) for name in ("sources", "targets", "earlier_targets", "stale_heads")},
        )
