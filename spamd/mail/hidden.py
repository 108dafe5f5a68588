"""Take the text that no reader sees out of a parsed HTML document."""

from turbohtml import Document, Element, Text

from spamd.mail import styles
from spamd.mail.sheets import BOX, INK, SIZE, VISIBILITY, Sheet
from spamd.mail.styles import Colour, Style

MAX_STYLES = 1500
MAX_STYLED_ELEMENTS = 8000
"""The parser copies misnested tags, so there can be far more elements than tags."""

_PAINTABLE = frozenset(("body", "table", "thead", "tbody", "tfoot", "tr", "td", "th"))
_PLAIN = Style()

Looks = dict[Element, Style]


def remove_hidden(document: Document, max_selectors: int) -> bool:
    """Remove hidden text, and say whether there was any."""
    sheet = Sheet(document, max_selectors)
    document.remove("style,script,title,template,iframe,noembed,noframes")
    looks = _looks(document)
    hidden: list[Element | Text] = []
    hidden += sheet.hidden(document)
    papers = {style.background for style in looks.values()} | {styles.WHITE}
    suspect = {
        style: style.removed or style.tiny or style.invisible or _may_blend(style.colour, papers)
        for style in set(looks.values())
    }
    # A style sheet may paint a background that we do not follow.
    painted = "background" in sheet.text
    known_papers: dict[Element, Colour] = {}
    for element, style in looks.items():
        if not suspect[style]:
            continue
        if style.removed:
            if not sheet.may_show(element, BOX, inline=element.attr("hidden") is None):
                hidden.append(element)
        elif style.tiny:
            hidden += _inheriting(element, looks, sheet, SIZE)
        elif style.invisible:
            hidden += _inheriting(element, looks, sheet, VISIBILITY)
        elif style.colour and styles.blends(
            style.colour, _paper(element, looks, known_papers, painted)
        ):
            hidden += _inheriting(element, looks, sheet, INK)
    had_words = False
    for node in hidden:
        had_words = had_words or any(map(str.isalpha, node.text[:200]))
        node.extract()
    return had_words


def _looks(document: Document) -> Looks:
    looks = {}
    parsed: dict[str | None, Style] = {None: _PLAIN}
    for element in document.select("[style]")[:MAX_STYLED_ELEMENTS]:
        declarations = element.attr("style")
        if (style := parsed.get(declarations)) is None:
            style = styles.parse(declarations or "") if len(parsed) < MAX_STYLES else styles.UNREAD
            parsed[declarations] = style
        looks[element] = style
    for element in document.select("font[color],[bgcolor],[background],[hidden]")[
        :MAX_STYLED_ELEMENTS
    ]:
        looks[element] = _with_attributes(element, looks.get(element, _PLAIN))
    return looks


def _with_attributes(element: Element, style: Style) -> Style:
    ink = element.attr("color") if element.tag == "font" else None
    paper = element.attr("bgcolor") if element.tag in _PAINTABLE else None
    hidden = element.attr("hidden") is not None and "display" not in (element.attr("style") or "")
    background = styles.colour(paper[:60]) if paper else None
    return Style(
        style.removed or hidden,
        style.tiny,
        style.invisible,
        style.colour or (styles.colour(ink[:60]) if ink else None),
        styles.UNKNOWN if element.attr("background") else style.background or background,
    )


def _may_blend(ink: Colour | None, papers: set[Colour | None]) -> bool:
    if ink is None:
        return False
    return len(papers) > 30 or any(paper and styles.blends(ink, paper) for paper in papers)


def _paper(element: Element, looks: Looks, known: dict[Element, Colour], painted: bool) -> Colour:
    """The background behind an element."""
    path = []
    paper = None
    node: object = element
    while paper is None and isinstance(node, Element):
        path.append(node)
        paper = known.get(node) or looks.get(node, _PLAIN).background
        node = node.parent
    paper = paper or (styles.UNKNOWN if painted else styles.WHITE)
    known.update(dict.fromkeys(path, paper))
    return paper


def _inheriting(root: Element, looks: Looks, sheet: Sheet, way: str) -> list[Text]:
    """The text under `root`, leaving out the elements that set the property afresh."""
    found = []
    pending = [] if sheet.may_show(root, way, inline=root.tag != "font") else [root]
    while pending:
        for child in pending.pop():
            if isinstance(child, Text):
                if not child.data.isspace():
                    found.append(child)
            elif (
                isinstance(child, Element)
                and not _sets(looks.get(child, _PLAIN), way)
                and not sheet.may_show(child, way)
                and not child.matches("a[href],font[size]")  # these bring looks of their own
            ):
                pending.append(child)
    return found


def _sets(style: Style, way: str) -> bool:
    if way == INK:
        return bool(style.colour or style.background)
    return (style.tiny if way == SIZE else style.invisible) is not None
