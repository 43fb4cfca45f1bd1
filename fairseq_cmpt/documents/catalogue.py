"""A catalogue's untranslated messages. Finished ones, and other people's drafts, are left alone."""

from collections.abc import Sequence

from fairseq_cmpt.catalogues.base import BrokenMarkup, Catalogue, Entry, language_meant
from fairseq_cmpt.documents.base import Document, Filled, Segment
from fairseq_cmpt.support.errors import UserError
from fairseq_cmpt.text.languages import same_language, tag_in_files
from fairseq_cmpt.translation.results import MADE_UP, Doubt, Result, Severity

# GNOME, KDE, GTK and Qt ask with these for the translators' names, and for the direction of the text.
_NOT_MESSAGES = ("translator-credits", "Your names", "Your emails", "default:LTR", "QT_LAYOUT_DIRECTION")
_BROKEN = Doubt("markup", "is left untranslated, as its translation breaks its markup", Severity.FAULT)


class CatalogueDocument(Document):
    def __init__(self, catalogue: Catalogue, name: str, to: str) -> None:
        stated = catalogue.target_language
        targets = [target for entry in catalogue.entries for target in entry.targets]
        if stated and not _agree(meant := language_meant(stated, targets), to):
            if any(targets):
                raise UserError(
                    f"{name} holds translations into {meant:.20}, not {to}; "
                    f"translate a template, or a catalogue for {to}"
                )
            stated = None
        catalogue.set_target_language(stated or tag_in_files(to).replace("-", "_"))
        self._catalogue, self.source_language = catalogue, catalogue.source_language
        if self.source_language:
            self.source_language = language_meant(self.source_language, (entry.source for entry in catalogue.entries))
        self._gaps = {entry: gaps for entry in catalogue.entries if (gaps := self._gaps_in(entry))}
        self.segments = list(dict.fromkeys(gap for gaps in self._gaps.values() for gap in gaps.values()))

    def filled(self, results: Sequence[Result]) -> Filled:
        found = dict(zip(self.segments, results, strict=True))
        for entry, gaps in self._gaps.items():
            forms = range(len(self._catalogue.form_sources(entry)))
            is_sound = all(doubt.kind != MADE_UP for gap in gaps.values() for doubt in found[gap].doubts)
            try:
                if is_sound:
                    self._catalogue.fill(entry, [found[gaps[n]].text if n in gaps else entry.targets[n] for n in forms])
            except BrokenMarkup:
                is_sound = False
            if not is_sound:
                for gap in gaps.values():
                    found[gap] = found[gap]._replace(doubts=(_BROKEN, *found[gap].doubts))
        return Filled(self._catalogue.text(), list(found.values()))

    def _gaps_in(self, entry: Entry) -> dict[int, Segment]:
        """By plural form."""
        if entry.finished or entry.locked or not entry.source.strip() or entry.source in _NOT_MESSAGES:
            return {}
        sources = enumerate(self._catalogue.form_sources(entry))
        return {form: Segment(entry.line, text) for form, text in sources if not any(entry.targets[form : form + 1])}


def _agree(stated: str, to: str) -> bool:
    """gettext may add a script or a variant after an @, which no model's code has."""
    code, _, modifier = stated.partition("@")
    script = {"latin": "Latn", "cyrillic": "Cyrl"}.get(modifier.lower())
    return same_language(code.split(".")[0], to) if script is None else same_language(f"{code}_{script}", to)
