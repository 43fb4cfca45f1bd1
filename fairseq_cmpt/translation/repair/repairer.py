"""Translates segments so that no span or term is lost, and no word of the model's is changed on a guess.

Spans are hidden, and the rest is split into sentences. Of each sentence's hypotheses, the best one that passes the
check wins. If each loops or lacks something that was hidden, the model is asked again in another way. As the last
resort, what was hidden is put back. Any other fault stays in the text, and gets a doubt.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from operator import attrgetter

from fairseq_cmpt.text.punctuation import PAUSES, STOPS, SURE_STOPS
from fairseq_cmpt.text.results import CUT_OFF, Doubt, Result, Severity, joined
from fairseq_cmpt.text.splitting import sentence_ends
from fairseq_cmpt.text.tibetan import SHAD
from fairseq_cmpt.translation.repair.aligning import Aligner, Score
from fairseq_cmpt.translation.repair.layout import Layout, is_unclosed
from fairseq_cmpt.translation.repair.marking import MARK, MARKS, Marked
from fairseq_cmpt.translation.repair.sentence import LOOPS, Draft, Sentence
from fairseq_cmpt.translation.repair.tags import Passage, Tagging, without_tags
from fairseq_cmpt.translation.search import SearchOptions

Search = Callable[[Sequence[str], SearchOptions], Sequence[Iterable[Result]]]
Attempt = tuple[Sentence, Draft]
Joined = tuple[Result, list[Passage]]

# These are mean log-probabilities of a translation's pieces, or differences between two.
_RETRY_FLOOR = -0.7  # below this, a long sentence gains little from the rest of the beam, or from a second search
_MOST_LOSS_BY_HIDING = 0.1  # for a term's stand-in; chosen on the valid sets of software messages
_UNLIKELY_GAP = 0.45  # a hypothesis this far behind the first cannot win by its numbers or names
_BLOCKED_RUN = 3  # pieces that may not come twice, when every hypothesis has looped; 2 scored less on valid
_SHORT = 60  # characters
_CLAUSE_END = re.compile(rf"[,.:;!?{PAUSES}{SURE_STOPS}](?=\W*[\w{MARKS}])")
_SET_APART = Doubt("span", "had a placeholder run into its neighbour, and got spaces", Severity.CHECK)
# One such character is mostly an icon, unless it is among Menksoft's Mongolian letters.
_PRIVATE_LETTERS = re.compile("[\ue234-\ue34f]|[\ue000-\uf8ff]{2}")
_NOT_UNICODE = Doubt("unseen_script", "has a font's private letters, which were copied; convert them", Severity.FAULT)
_UNCLOSED = Doubt("quote", "has a quotation that its translation does not both open and close", Severity.CHECK)


@dataclass
class Repairer:
    layout: Layout
    search: Search
    score: Score
    options: SearchOptions

    def translate(self, segments: Sequence[str], is_html: bool) -> list[list[Result]]:
        """For each segment, its `options.nbest` translations."""
        to = self.layout.target.language
        marked = [Marked(segment, to, is_html, self.layout.glossary) for segment in segments]
        # Each choice's branches are translated by themselves.
        choices = [(one, hidden) for one in marked for hidden in one.hidden.values() if hidden.inner]
        inner: dict[Marked, list[Result]] = {}
        translations = self._tagged([(hidden.inner, one) for one, hidden in choices], nbest=1)
        for (one, hidden), (best,) in zip(choices, translations, strict=True):
            hidden.words, hidden.inner = hidden.inner, best.text or " "
            inner.setdefault(one, []).append(best)
        found = self._tagged([(one.text, one) for one in marked], self.options.nbest)
        for segment, ranks in zip(segments, found, strict=True) if self.layout.memory else ():
            matches = self.layout.memory.near_matches(segment)
            ranks[:] = (result.with_doubts(*matches) for result in ranks)
        return [
            [self._restored(result, one, inner.get(one, ())) for result in ranks]
            for one, ranks in zip(marked, found, strict=True)
        ]

    def _restored(self, result: Result, marked: Marked, inner: Sequence[Result]) -> Result:
        """With its spans in place of their marks, and with the doubts of its choices' words."""
        if is_unclosed(marked.text, result.text):
            result = result.with_doubts(_UNCLOSED)
        if not (marked.hidden or result.doubts):
            return result
        doubts = [doubt for one in inner for doubt in one.doubts]
        if inner and not result.score:  # all of its words are within choices
            result = joined(inner, "")._replace(text=result.text, doubts=result.doubts)
        if any(_PRIVATE_LETTERS.search(hidden.text) for hidden in marked.hidden.values()):
            doubts.append(_NOT_UNICODE)
        text, is_set_apart = marked.restore(result.text)
        if is_set_apart:
            doubts.append(_SET_APART)
        return result._replace(text=text).with_doubts(*doubts)

    @cached_property
    def _aligner(self) -> Aligner:
        def alone(texts: Sequence[str]) -> list[str]:
            return [next(iter(found)).text for found in self.search(texts, SearchOptions())]

        return Aligner(self.score, alone)

    def _tagged(self, texts: Sequence[tuple[str, Marked]], nbest: int) -> list[list[Result]]:
        """Translates each text without its paired tags, and then puts them around their words."""
        bare = [(*without_tags(self.layout.hiding_approved(text, marked), marked), marked) for text, marked in texts]
        found = self._texts([(text, marked) for text, _, marked in bare], nbest)
        taggings = [
            [(result, Tagging(text, tags, passages, marked) if tags else None) for result, passages in ranks]
            for (text, tags, marked), ranks in zip(bare, found, strict=True)
        ]
        self._aligner.weigh([element for ranks in taggings for _, one in ranks if one for element in one.elements])
        return [[one.tagged(result) if one else result for result, one in ranks] for ranks in taggings]

    def _texts(self, texts: Sequence[tuple[str, Marked]], nbest: int, by_clauses: bool = False) -> list[list[Joined]]:
        """Translates each text by sentences. A Tibetan one that seems to have lost a clause is redone by clauses."""
        laid_out = [self.layout.parts(text, marked, by_clauses) for text, marked in texts]
        sentences = [[part for part in parts if isinstance(part, Sentence)] for parts in laid_out]
        found = iter(self._sentences([one for of_text in sentences for one in of_text], nbest, by_clauses))
        results, incomplete = list[list[Joined]](), []
        for (_, marked), parts, of_text in zip(texts, laid_out, sentences, strict=True):
            ranks = list(islice(found, len(of_text)))
            if not by_clauses and any(map(_may_lack_a_clause, of_text, (best for best, *_ in ranks))):
                incomplete.append(len(results))
            by_rank = zip(*ranks, strict=False) if ranks else [()] * nbest
            results.append([self.layout.join(parts, translations, marked) for translations in by_rank])
        if incomplete:
            again = self._texts([texts[place] for place in incomplete], nbest, by_clauses=True)
            for place, of_clauses in zip(incomplete, again, strict=True):
                results[place] = of_clauses
        return results

    def _sentences(self, sentences: list[Sentence], nbest: int, by_clauses: bool) -> list[list[Result]]:
        """Searches once for all. Each further attempt is only for the sentences that still have a grave fault."""
        drafts = self._drafts(sentences, self.options, nbest)
        best = [(sentence, ranked[0]) for sentence, ranked in zip(sentences, drafts, strict=True)]
        failed = [place for place, (_, draft) in enumerate(best) if _has_failed(draft)]
        if not by_clauses:  # one that lacks a clause is about to be redone anyway
            failed = [place for place in failed if not _may_lack_a_clause(best[place][0], best[place][1].result)]
        searches = self._with_wider_beam, self._without_repeats
        for attempt in (*searches, self._swapping_terms, self._with_stand_ins):
            if failed := [place for place in failed if _has_failed(best[place][1])]:
                for place, second in zip(failed, attempt([best[place] for place in failed]), strict=True):
                    if second and second[1].faults < best[place][1].faults:
                        best[place] = second[0], _noting_choice(second[1], best[place][1])
        return [
            [Sentence.finish(*winner, self._aligner), *(sentence.finish(one, self._aligner) for one in ranked[1:nbest])]
            for winner, sentence, ranked in zip(best, sentences, drafts, strict=True)
        ]

    def _drafts(self, sentences: Sequence[Sentence], options: SearchOptions, nbest: int = 1) -> list[list[Draft]]:
        """For each sentence, the translations with the fewest faults first. It asks for the whole beam."""
        if not sentences:
            return []
        found = self.search([one.shown for one in sentences], replace(options, nbest=options.hypotheses))
        ranked = []
        for sentence, results in zip(sentences, found, strict=True):
            drafts, right, is_unlikely = list[Draft](), 0, False
            for result in results:
                is_unlikely |= bool(drafts) and result.mean < drafts[0].result.mean - _UNLIKELY_GAP
                drafts.append(draft := sentence.check(result, is_unlikely))
                is_hopeless = bool(draft.missing) and not (sentence.visible or _is_worth_retrying(sentence, draft))
                if (right := right + (is_hopeless or not any(draft.faults))) == nbest:
                    break
            best, *others = sorted(drafts, key=attrgetter("faults"))
            ranked.append([_noting_choice(best, drafts[0]), *others])
        return ranked

    def _with_wider_beam(self, failed: list[Attempt]) -> Iterator[Attempt | None]:
        """Searches with the usual beam for a sentence whose only hypothesis was empty."""
        usual = SearchOptions()
        is_narrow = self.options.hypotheses < usual.beam
        return self._again(
            [sentence if is_narrow and not draft.result.text else None for sentence, draft in failed], usual
        )

    def _without_repeats(self, failed: list[Attempt]) -> Iterator[Attempt | None]:
        """Searches again, with repeats blocked, for a sentence whose hypotheses all loop."""
        options = replace(self.options, no_repeat_ngram=_BLOCKED_RUN)
        return self._again([sentence if _has_looped(draft) else None for sentence, draft in failed], options)

    def _swapping_terms(self, failed: list[Attempt]) -> Iterator[Attempt | None]:
        """Asks the model for its own words for each missing term, and replaces those."""
        lost = [
            {slot: sentence.text[slot.start : slot.end] for slot in draft.missing if slot.kind == "term"}
            for sentence, draft in failed
        ]
        terms = list(dict.fromkeys(term for of_sentence in lost for term in of_sentence.values()))
        found = self.search(terms, SearchOptions(nbest=SearchOptions.beam)) if terms else []
        own_words = {term: [one.text.strip(f" {STOPS}") for one in of] for term, of in zip(terms, found, strict=True)}
        for (sentence, draft), of_sentence in zip(failed, lost, strict=True):
            words = {slot: own_words[term] for slot, term in of_sentence.items()}
            yield (sentence, sentence.swapping(draft, words)) if words else None

    def _with_stand_ins(self, failed: list[Attempt]) -> Iterator[Attempt | None]:
        """Shows the model stand-ins for the terms and placeholders that it lost."""

        def hiding(sentence: Sentence, draft: Draft) -> Sentence | None:
            lost = [slot for slot in draft.missing if slot not in sentence.hidden]
            is_worth_it = _is_worth_retrying(sentence, draft) or any(slot.kind == "term" for slot in lost)
            return sentence.hiding(lost) if lost and is_worth_it and sentence.target.copies_stand_ins else None

        seconds = list(self._again([hiding(*attempt) for attempt in failed], self.options))
        seconds = [
            None if second and _hiding_hurt(draft, second[1]) else second
            for (_, draft), second in zip(failed, seconds, strict=True)
        ]
        swapped = self._swapping_terms(list(filter(None, seconds)))  # a new translation has the model's own words again
        return (second and (next(swapped) or second) for second in seconds)

    def _again(self, sentences: list[Sentence | None], options: SearchOptions) -> Iterator[Attempt | None]:
        drafts = iter(self._drafts([one for one in sentences if one], options))
        return ((one, next(drafts)[0]) if one else None for one in sentences)


def _noting_choice(chosen: Draft, first: Draft) -> Draft:
    """Lists a first choice that lost only for its numbers or its repeats, since it may have been right."""
    doubts = (one for one in first.result.doubts if one.severity is Severity.CHECK and one not in chosen.result.doubts)
    kind = next((one.kind for one in doubts if one.kind in ("number", "loop")), None)
    if first.faults.missing or not kind:
        return chosen
    reason = f"was not given the model's first choice, for a {kind}: {MARK.sub('…', first.result.text):.80}"
    return chosen._replace(result=chosen.result.with_doubts(Doubt("second_choice", reason, Severity.NOTE)))


def _has_failed(draft: Draft) -> bool:
    return bool(draft.faults.is_empty or draft.faults.missing) or _has_looped(draft)


def _has_looped(draft: Draft) -> bool:
    return LOOPS in draft.result.doubts or CUT_OFF in draft.result.doubts


def _may_lack_a_clause(sentence: Sentence, result: Result) -> bool:
    """True if the translation sets fewer clauses apart than the source's shads do."""
    if SHAD not in sentence.text[:-1] or not (ends := sentence_ends(sentence.text)):
        return False
    return len(_CLAUSE_END.findall(result.text)) < len(ends)


def _hiding_hurt(first: Draft, second: Draft) -> bool:
    """True if hiding a term lowered the score so much that inserting it into the first draft is better."""
    return (
        all(slot.kind == "term" for slot in first.missing)
        and second.result.mean < first.result.mean - _MOST_LOSS_BY_HIDING
    )


def _is_worth_retrying(sentence: Sentence, draft: Draft) -> bool:
    return len(sentence.text) <= _SHORT or draft.result.mean > _RETRY_FLOOR
