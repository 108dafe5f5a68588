"""Take the text that no reader sees out of a parsed HTML document."""

import re
from collections import Counter
from collections.abc import Callable

from turbohtml import Document, Element, Text

from spamd.mail import styles
from spamd.mail.styles import Colour, Style

MAX_SHEET_CHARS = 64 * 1024
MAX_SHEET_RULES = 20
MAX_STYLES = 1500
MAX_STYLED_ELEMENTS = 8000
"""The parser copies misnested tags, so there can be far more elements than tags."""

_RULE = re.compile(r"([^{}]*+)\{([^{}]*+)\}|[^{}]*+[{}]?")
_CONDITIONAL_RULES = re.compile(r"@[^{};@]*+\{(?:[^{}]*+\{[^{}]*+\})*+[^{}]*+\}")
_SIMPLE_SELECTOR = re.compile(r"[a-z]*([.#][A-Za-z][\w-]*)", re.ASCII)
_NAMES = re.compile(r"[.#][\w-]+")
_PLAIN = Style()

Looks = dict[Element, Style]


def remove_hidden(document: Document) -> bool:
    """Remove hidden text, and say whether there was any."""
    sheet = " ".join([element.text for element in document.select("style")])[:MAX_SHEET_CHARS]
    document.remove("style,script,title,template,iframe,noembed,noframes")
    looks = _looks(document)
    hidden: list[Element | Text] = []
    hidden += _hidden_by_sheet(document, sheet)
    papers = {style.background for style in looks.values()} | {styles.WHITE}
    suspect = {
        style: style.removed or style.tiny or style.invisible or _may_blend(style.colour, papers)
        for style in set(looks.values())
    }
    # A style sheet may paint a background that we do not follow.
    painted = "background" in sheet
    known_papers: dict[Element, Colour] = {}
    for element, style in looks.items():
        if not suspect[style]:
            continue
        if style.removed:
            hidden.append(element)
        elif style.tiny:
            hidden += _inheriting(element, looks, lambda own: own.tiny is not None)
        elif style.invisible:
            hidden += _inheriting(element, looks, lambda own: own.invisible is not None)
        elif style.colour and styles.blends(
            style.colour, _paper(element, looks, known_papers, painted)
        ):
            hidden += _inheriting(element, looks, lambda own: bool(own.colour or own.background))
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
            style = styles.parse(declarations or "") if len(parsed) < MAX_STYLES else _PLAIN
            parsed[declarations] = style
        looks[element] = style
    for element in document.select("font[color],[bgcolor],[background],[hidden]")[
        :MAX_STYLED_ELEMENTS
    ]:
        looks[element] = _with_attributes(element, looks.get(element, _PLAIN))
    return looks


def _with_attributes(element: Element, style: Style) -> Style:
    ink, paper = element.attr("color"), element.attr("bgcolor")
    background = styles.colour(paper[:60]) if paper else None
    return Style(
        style.removed or element.attr("hidden") is not None,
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


def _inheriting(root: Element, looks: Looks, overrides: Callable[[Style], bool]) -> list[Text]:
    """The text under `root`, leaving out the elements that set the property afresh."""
    found = []
    pending = [root]
    while pending:
        for child in pending.pop():
            if isinstance(child, Text):
                if not child.data.isspace():
                    found.append(child)
            elif (
                isinstance(child, Element)
                and not overrides(looks.get(child, _PLAIN))
                and not child.matches("a[href],font[size]")  # these bring looks of their own
            ):
                pending.append(child)
    return found


def _hidden_by_sheet(document: Document, sheet: str) -> list[Element]:
    """Follow only rules that nothing can override: a mistake here would hide text from us."""
    if not sheet:
        return []
    selectors = []
    for selector_list, declarations in _RULE.findall(_CONDITIONAL_RULES.sub("", sheet))[:200]:
        style = styles.parse(declarations)
        if style.removed or style.invisible:
            selectors += selector_list.replace("<!--", "").split(",")
    if not selectors:
        return []
    mentions = Counter(_NAMES.findall(sheet))
    simple = [found for name in selectors if (found := _SIMPLE_SELECTOR.fullmatch(name.strip()))]
    chosen = [found[0] for found in simple if mentions[found[1]] == 1][:MAX_SHEET_RULES]
    if not chosen:
        return []
    return document.select(f":is({','.join(chosen)}):not([style*=display],[style*=visibility])")
