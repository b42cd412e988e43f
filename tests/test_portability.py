import re
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_no_pattern_repeats_a_group_possessively():
    """Before Python 3.11.5, which Debian 12 is, such a pattern can match wrongly.
    An atomic group, `(?>(?:...)*)`, means the same and is sound."""
    sources = [
        file for package in ("acp_server", "approval") for file in (ROOT / package).rglob("*.py")
    ]
    assert len(sources) > 100
    assert [
        f.name for f in sources if re.search(r"(?<!\\)\)([*+?]|\{[\d,]+\})\+", f.read_text())
    ] == []
