import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from approval.display import block, code, fits, hidden_characters, one_line, visible

hostile = st.text(st.sampled_from("`` \n\r\t*_[]()<>#\\~!&a\x00\x1b\u202e\u200b\u2028"), min_size=1)


@given(hostile)
def test_text_in_a_span_stays_that_text(text):
    (inline,) = MarkdownIt().parseInline(f"a {code(text)} b")
    assert [token.type for token in inline.children] == ["text", "code_inline", "text"]
    assert inline.children[1].content.strip(" ") == one_line(text).strip(" ")


@given(hostile)
def test_text_in_a_block_stays_that_text(text):
    (fence,) = MarkdownIt().parse(block(text))
    assert fence.content == visible(text) + "\n"


@given(hostile | st.text())
def test_nothing_hidden_is_left(text):
    assert not {unicodedata.category(char) for char in one_line(text)} & {"Cc", "Cf", "Zl", "Zp"}


@pytest.mark.parametrize(
    ("show", "text", "shown"),
    [
        (visible, "é\n\t\x1b\u202e", "é\n\t\\x1b\\u202e"),
        (one_line, "a\n\tb\r", "a\\n\\tb\\r"),
        (hidden_characters, "é\u202e\n\x1b\u202e", ["\\x1b", "\\u202e"]),
        (code, "a\nb", "`a\\nb`"),
        (code, "X", "`X`"),
        (code, "", "`   `"),
        (code, "a``b", "```a``b```"),
        (code, "`ab", "`` `ab ``"),
        (code, "ab`", "`` ab` ``"),
        (code, " ab", "`  ab `"),
        (code, "ab ", "` ab  `"),
        (block, "a\n\x1b", "```\na\n\\x1b\n```"),
        (block, "```", "````\n```\n````"),
    ],
)
def test_shown(show, text, shown):
    assert show(text) == shown


@pytest.mark.parametrize(("char", "most"), [("a", 8192), ("é", 4096), ("\x1b", 2048)])
def test_8_kib_fit_as_they_are_shown(char, most):
    assert fits(char * most) and not fits(char * most + "a")
