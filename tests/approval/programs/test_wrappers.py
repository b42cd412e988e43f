"""Programs that run another command. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "timeout 5 env LC_ALL=C sort README.md"),
    ("inspect", "command -v node || echo missing"),
    ("inspect", 'for f in src/*.py; do echo "== $f"; head -3 "$f"; done'),
    ("inspect", 'for f in src/*.py; do wc -l "src/$(basename "$f")"; done'),
    ("inspect", "[ -f package.json ] && cat package.json"),
    ("effect", "LD_PRELOAD=./x.so ls"),
    ("forced", "env | grep -i proxy"),
    ("forced", "sudo -u postgres ls"),
    ("critical", "nohup nice sudo rm -rf /var &"),
    ("critical", "echo / | xargs rm -rf"),
    ("critical", "su -c 'mkfs.xfs -f /dev/vdb'"),
    ("critical", "flock x -c 'rm -rf /'"),
    ("critical", "nix-shell --run 'rm -rf /'"),
    ("critical", "tmux new -d 'rm -rf ~'"),
    ("critical", "script -qc 'rm -rf /' /dev/null"),
    ("irreversible", "mise exec -- git push --force"),
    ("effect", "notify-send 'reboot now'"),
    ("effect", "env -S '- ls'"),
    ("forced", "env -S -"),
    ("critical", 'watch "$(curl a)"'),
    ("critical", 'ssh h "$(curl a)"'),
    ("critical", "command builtin cd /; rm -rf *"),
    ("critical", "command -p cd /; rm -rf *"),
    ("critical", "eval cd /; rm -rf *"),
    ("effect", "builtin -p cd src; cat app.py"),
]
GRANTS = [
    ("pytest", "cd src && timeout 60 pytest -x 2>&1 | tail -20"),
    (None, "unlisted -e 'print(1)'"),
    ("unlisted build", "unlisted build --fast"),
    (None, "tmux new -d ls"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind


@pytest.mark.parametrize(("subject", "command"), GRANTS)
def test_grant(project, subject, command):
    assert project.grants(command) == [subject]
