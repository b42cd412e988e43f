import json

from hypothesis import given
from hypothesis import strategies as st

from transport.errors import RpcError
from transport.framing import LineSplitter, decode, encode

lines = st.lists(st.text("ab{", min_size=1, max_size=20).map(str.encode))


@given(lines, st.integers(1, 30))
def test_lines_do_not_depend_on_how_the_bytes_arrive(sent, size):
    stream, splitter = b"".join(line + b"\n" for line in sent), LineSplitter(limit=10)
    got = [x for at in range(0, len(stream), size) for x in splitter.feed(stream[at : at + size])]
    assert [None if isinstance(x, RpcError) else x for x in got] == [
        line if len(line) <= 10 else None for line in sent
    ]


@given(st.binary() | st.text('[]{}":,1eE-\\u').map(str.encode))
def test_any_line_is_json_or_a_parse_error(line):
    try:
        assert decode(line) == json.loads(line)
    except RpcError as error:
        assert error.code == -32700


def test_a_message_is_one_line_of_valid_utf8_to_any_client():
    line = encode({"text": "a\n\u2028\u2029\udc80é"}).decode()
    assert len(line.splitlines()) == 1 and json.loads(line) == {"text": "a\n\u2028\u2029?é"}
