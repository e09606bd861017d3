"""A model's Markdown as HTML. Raw HTML stays text, no image loads, and links show their host."""

import re
from functools import lru_cache
from html import escape
from typing import Any
from urllib.parse import urlsplit

from django.utils.safestring import SafeString
from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline, emphasis
from markdown_it.token import Token

FULL_WIDTH = re.compile("[\u2e80-\u9fff\uac00-\ud7af\uf900-\ufaff\ufe30-\ufe4f\uff00-\uffef]")
LINKABLE = re.compile(r"https?://[^/\\]|mailto:", re.IGNORECASE)
# Some lexers take quadratic time on odd input.
LONGEST_HIGHLIGHTED = 10_000
# An unfinished block of this length or less is drawn again with every piece.
SHORT_BLOCK = 1000


def render(text: str) -> SafeString:
    return SafeString(_parser.render(text))


class Stream:
    """Draws an answer as it grows, in time linear in its length.

    Finished blocks are drawn once. A long unfinished one is drawn again only when it has grown
    by a sixteenth; until then its new text is shown as it is.
    """

    def __init__(self) -> None:
        self.length = 0
        self.unfinished = ""
        self._drawn = 0

    def add(self, text: str) -> dict[str, str]:
        """Either `plain` text to append, or HTML: newly `finished` blocks and the `tail`."""
        self.length += len(text)
        self.unfinished += text.replace("\r", "")
        if SHORT_BLOCK < len(self.unfinished) < self._drawn * 17 // 16:
            return {"plain": text}

        lines, tokens = self.unfinished.split("\n"), _parser.parse(self.unfinished)
        cut = line = 0
        for index, token in enumerate(tokens):
            # Until its first line is whole, a block may yet turn out to continue the one before.
            if token.level == 0 and token.map and token.map[0] < len(lines) - 1:
                cut, line = index, token.map[0]
        self.unfinished = "\n".join(lines[line:])
        self._drawn = len(self.unfinished)
        draw, options = _parser.renderer.render, _parser.options
        return {
            "finished": draw(tokens[:cut], options, {}),
            "tail": draw(tokens[cut:], options, {"unfinished": True}),
        }


def _emphasis(state: StateInline, silent: bool) -> bool:
    """CommonMark expects a space beside `**合计：**`, which Chinese and Japanese never write."""
    start, known = state.pos, len(state.delimiters)
    if not emphasis.tokenize(state, silent):
        return False
    before = state.src[start - 1] if start else " "
    after = state.src[state.pos] if state.pos < state.posMax else " "
    if state.src[start] == "*" and FULL_WIDTH.search(before + after):
        for delimiter in state.delimiters[known:]:
            delimiter.open, delimiter.close = not after.isspace(), not before.isspace()
    return True


def _link_open(renderer: Any, tokens: list[Token], index: int, options: Any, env: Any) -> str:
    address = env["address"] = str(tokens[index].attrs["href"])
    return address and _anchor(address)


def _link_close(renderer: Any, tokens: list[Token], index: int, options: Any, env: Any) -> str:
    address = env.pop("address")
    return address and "</a>" + _destination(address)


def _image(renderer: Any, tokens: list[Token], index: int, options: Any, env: Any) -> str:
    """Only a link to it: an image's address could carry the chat's data away unasked."""
    address, label = str(tokens[index].attrs["src"]), escape(tokens[index].content)
    if "address" in env or not address:
        return label
    return f"{_anchor(address)}{label or escape(address)}</a>{_destination(address)}"


def _anchor(address: str) -> str:
    address = escape(address)
    return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">'


def _destination(address: str) -> str:
    parts = urlsplit(address)
    return f' <span class="host">({escape(parts.hostname or parts.path)})</span>'


def _is_linkable(address: str) -> bool:
    try:
        return bool(urlsplit(address) and LINKABLE.match(address))
    except ValueError:
        return False


def _code(renderer: Any, tokens: list[Token], index: int, options: Any, env: Any) -> str:
    code, language = tokens[index].content, "".join(tokens[index].info.split()[:1])[:30]
    is_plain = not language or env.get("unfinished") or len(code) > LONGEST_HIGHLIGHTED
    if is_plain or not (lexer := _lexer(language.lower())):
        html = escape(code)
    else:
        from pygments import highlight
        from pygments.formatters.html import HtmlFormatter

        html = highlight(code, lexer, HtmlFormatter(nowrap=True))
    return (
        f'<figure class="code"><figcaption>{escape(language)}</figcaption>'
        f'<pre tabindex="0"><code>{html}</code></pre></figure>'
    )


@lru_cache(256)
def _lexer(language: str) -> Any:
    from pygments.lexers import get_lexer_by_name
    from pygments.util import ClassNotFound

    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _cell(renderer: Any, tokens: list[Token], index: int, options: Any, env: Any) -> str:
    # The CSP forbids the style attribute that would align it.
    side = str(tokens[index].attrs.get("style", "")).removeprefix("text-align:")
    return f'<{tokens[index].tag} class="{side}">' if side else f"<{tokens[index].tag}>"


_parser = MarkdownIt("js-default", {"breaks": True, "maxNesting": 20})
_parser.validateLink = _is_linkable  # type: ignore[method-assign, assignment]
_parser.inline.ruler.at("emphasis", _emphasis)
_RULES: dict[str, Any] = {
    "link_open": _link_open,
    "link_close": _link_close,
    "image": _image,
    "fence": _code,
    "code_block": _code,
    "th_open": _cell,
    "td_open": _cell,
    "table_open": lambda *_: '<figure class="table"><div class="scrolls" tabindex="0"><table>',
    "table_close": lambda *_: "</table></div></figure>",
}
for _name, _rule in _RULES.items():
    _parser.add_render_rule(_name, _rule)
