"""sed, awk, jq and yq. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "sed -n '/^def /,/^$/p' src/app.py"),
    ("inspect", "sed -E 's#(a|b)+#\\1#g; 10q' README.md"),
    ("inspect", "awk -F: 'NR>1 && $3 > 5 {s+=$3} END {print s/NR}' README.md"),
    ("inspect", "awk 'length > 100 {print FILENAME\": \"FNR}' src/app.py"),
    ("inspect", "jq -r '.scripts | to_entries[] | \"\\(.key): \\(.value)\"' package.json"),
    ("inspect", "yq '.jobs | keys' docs/ci.yml"),
    ("effect", "sed -ni 's/a/b/p' README.md"),
    ("effect", "sed '1e date' README.md"),
    ("effect", "awk '{print >> \"out\"}' README.md"),
    ("effect", "yq -i '.a = 1' docs/ci.yml"),
    ("forced", "jq -n env"),
    ("critical", "sed -i '/root/d' /etc/passwd"),
    ("effect", "sed --expression='1e touch M' -e 'a\\' README.md"),
    ("effect", 'awk \'BEGIN{f="system"; @awk::f("touch M")}\''),
    ("inspect", "awk '/@/ {print \"a@b\"}' README.md"),
    ("effect", "awk 'BEGIN{x=1system(\"touch M\")}'"),
    ("effect", "awk 'BEGIN{print 1ENVIRON[\"A\"]}'"),
    ("effect", "sed -e 'a x\\\\' -e 'w M' README.md"),
    ("inspect", "sed '1i\\\nwords' README.md"),
    ("effect", "yq -n '$#\nENV'"),
    ("effect", "jq -n 'import @json \"d\" as $d; $d'"),
    ("inspect", "jq .include package.json"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
