"""A web page as plain text, with its links."""

import re
from html.parser import HTMLParser

_SKIPPED = frozenset(["script", "style", "noscript", "svg", "template"])
_BREAKS = re.compile(r"p|div|br|li|tr|h[1-6]|pre|title|section|article|blockquote|d[dt]")


class _Text(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._skipping = 0
        self._verbatim = 0
        self._link = ""

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        self._skipping += tag in _SKIPPED
        self._verbatim += tag == "pre"
        self._link = dict(attrs).get("href") or "" if tag == "a" else self._link
        self.pieces.append("\n" if _BREAKS.fullmatch(tag) else " " * (tag in ("td", "th")))

    def handle_endtag(self, tag: str) -> None:
        self._skipping -= tag in _SKIPPED and self._skipping > 0
        self._verbatim -= tag == "pre" and self._verbatim > 0
        if tag == "a" and self._link[:1] not in ("", "#") and not self._skipping:
            self.pieces.append(f" <{self._link[:300]}>")
        self.pieces.append("\n" * bool(_BREAKS.fullmatch(tag)))

    def handle_data(self, data: str) -> None:
        if not self._skipping:
            self.pieces.append(data if self._verbatim else re.sub(r"\s+", " ", data))


def page_text(html: str) -> str:
    parser = _Text()
    parser.feed(html)
    parser.close()
    return "\n".join(line.rstrip() for line in "".join(parser.pieces).split("\n") if line.strip())
