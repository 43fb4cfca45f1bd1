from office_files import odt, select, translated

STYLES = "".join(
    f'<style:style style:name="{name}" style:family="text"><style:text-properties {properties}/></style:style>'
    for name, properties in {
        "typed": 'xmlns:o="http://openoffice.org/2009/office" o:rsid="001a"',
        "bold": 'fo:font-weight="bold"',
        "french": 'fo:font-weight="bold" fo:language="fr" fo:country="FR"',
    }.items()
)


def span(text, style):
    return f'<text:span text:style-name="{style}">{text}</text:span>'


def test_spans_that_look_alike_are_joined_and_follow_their_words():
    body = f"<text:p>Op{span('en', 'typed')}\n  the {span('new ', 'bold')}{span('file', 'french')}</text:p>"
    texts, filled = translated(odt(body, STYLES), "a.odt", ["<g1>Die neue Datei</g1>  öffnen"])
    assert texts == ["Open the <g1>new file</g1>"]
    assert select(filled, "content.xml", "//text:span[@text:style-name='bold']/text()") == ["Die neue Datei"]
    assert select(filled, "content.xml", "//text:p/text() | //text:p/text:s/@text:c") == [" ", "1", "öffnen"]


def test_notes_comments_links_and_headers_are_translated_and_deleted_text_is_not():
    deleted = '<text:tracked-changes><text:changed-region text:id="c"><text:deletion><text:p>gone</text:p>'
    note = (
        "<text:note><text:note-citation>i</text:note-citation><text:note-body><text:p>a note</text:p></text:note-body>"
    )
    comment = '<office:annotation office:name="n"><dc:creator>ann</dc:creator><text:p>why</text:p></office:annotation>'
    body = (
        f"{deleted}</text:deletion></text:changed-region></text:tracked-changes><text:h>tea{note}</text:note> is "
        f'<text:change text:change-id="c"/>{comment}hot<office:annotation-end office:name="n"/><text:tab/>'
        "<text:a>a link</text:a> on <text:date>may</text:date></text:h>"
    )
    texts, filled = translated(odt(body, header="<text:p>a header</text:p>"), "a.odt")
    assert texts == ['tea<x1/> is <g2>hot</g2><br n="3"/><g4>a link</g4> on <x5/>', "a note", "why", "a header"]
    assert "|".join(select(filled, "content.xml", "//text()")) == "gone|TEA|i|A NOTE| IS |ann|WHY|HOT|A LINK| ON |may"
    assert select(filled, "styles.xml", "//text()") == ["A HEADER"]


def test_uyghur_gets_its_direction_language_and_weight():
    _, filled = translated(odt(f"<text:p>{span('Open', 'bold')}</text:p>", STYLES), "a.odt", ["ئېچىڭ"], "ug")
    names = ("writing-mode", "language-complex", "country-complex", "font-size-complex")
    declared = [select(filled, "styles.xml", f"string(//style:default-style/*/@style:{name})") for name in names]
    assert declared == ["rl-tb", "ug", "CN", "12pt"]
    assert select(filled, "styles.xml", "//@fo:text-align") == ["right"]
    assert select(filled, "content.xml", "//*[@style:name='bold']/*/@style:font-weight-complex") == ["bold"]
