import unicodedata

from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from approval.display import block, code, one_line, visible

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
