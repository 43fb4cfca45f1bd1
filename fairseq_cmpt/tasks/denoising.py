"""`--task cmpt_denoising`: stage 1, on monolingual text and on each side of the parallel text."""

from dataclasses import dataclass
from typing import Any, Optional

from fairseq.dataclass import ChoiceEnum
from fairseq.tasks import register_task

from fairseq_cmpt.support.flags import flag
from fairseq_cmpt.tasks.batches.pairs import Bitext
from fairseq_cmpt.tasks.stage import StageConfig, StageTask
from fairseq_cmpt.text.languages import parse_language

NoiseKind: Any = ChoiceEnum(["mask", "infill", "delete"])


@dataclass
class DenoisingConfig(StageConfig):
    langs: Optional[str] = flag(None, "languages to train on, such as bo,zh; default: all")
    noise: NoiseKind = flag("mask", "mask spans in place; or BART's infill (one mask a span) or delete")


@register_task("cmpt_denoising", dataclass=DenoisingConfig)
class CMPTDenoisingTask(StageTask):
    decoder_loss = "denoising"

    def load_dataset(self, split: str, **_: Any) -> None:
        languages = list(map(parse_language, self.cfg.langs.split(","))) if self.cfg.langs else None
        languages = languages or list(self.tokenizer.languages)
        for language in languages:
            self.tokenizer.tag(language)  # refuses an unknown one
        texts = []
        for language, sentences in self.folder.all_text(split):
            if language in languages:
                sentences = sentences.evenly_spaced(self.line_limit(split))
                texts.append(Bitext(sentences, sentences, (language, language)))
        if not texts:
            self.refuse_or_skip(split, f"{self.folder.path} has no {split} text in {', '.join(languages)}")
            return
        self.datasets[split] = self.pair_dataset(split, texts, self.span_noise(str(self.cfg.noise)))
