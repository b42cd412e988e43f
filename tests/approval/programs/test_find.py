"""find, and what it hands to other programs. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "find . -type f -name '*.py' -not -path './.git/*' | xargs wc -l"),
    ("inspect", "find src -newer README.md -printf '%p %s\\n'"),
    ("inspect", "find . -maxdepth 2 \\( -name '*.md' -o -name '*.toml' \\) -exec grep -l x {} +"),
    ("inspect", "find src tests -iname '*.PY' -print0 | xargs -0 grep -n TODO"),
    ("inspect", "find . -iname '*.md' -exec wc -l {} +"),
    ("inspect", "find -L src -type f"),
    ("irreversible", "find src -name '*.pyc' -delete"),
    ("effect", "find src -fprint list.txt"),
    ("forced", "find . -type f -exec cat {} +"),
    ("critical", "find / -mindepth 1 -delete"),
    ("critical", "find ~ -type f -exec rm -f {} +"),
    ("inspect", "find . -type f -size +1M -exec ls -lh {} \\;"),
    ("forced", "find . -type f -size +1M -exec head {} \\;"),
    ("forced", "find .// -path './/.env' -exec cat {} +"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
