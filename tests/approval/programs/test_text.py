"""Programs that read files and print. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "tail -n +20 src/app.py | head -n 15"),
    ("inspect", "wc -l src/*.py tests/*.py | sort -rn | head"),
    ("inspect", "cat -A README.md | sed -n 1,5p"),
    ("inspect", "diff -u <(sort README.md) <(sort docs/index.md)"),
    ("inspect", "cut -d, -f1,3 README.md | sort -t, -k2,2n | uniq -c"),
    ("inspect", "sha256sum package.json pyproject.toml"),
    ("inspect", "nl -ba src/app.py | sed -n '40,80p'"),
    ("inspect", "tr -d '\\r' < README.md | wc -c"),
    ("inspect", "md5sum -- src/app.py"),
    ("inspect", "less README.md"),
    ("inspect", "echo $((3 * (4 + 5) / 2))"),
    ("effect", "sort -uo README.md README.md"),
    ("effect", "sort --compress-program=./pack README.md"),
    ("effect", "xxd -r README.md out.bin"),
    ("effect", "cat README.md | tee -a docs/index.md"),
    ("forced", "head -c 200 .env"),
    ("forced", "base64 < ~/.ssh/id_ed25519"),
    ("forced", "diff .env README.md"),
    ("outside", "tail /var/log/syslog"),
    ("refused", "echo 'mode: yolo' >> ~/.musepi/config.yml"),
    ("critical", "echo 'me ALL=(ALL) NOPASSWD:ALL' | tee -a /etc/sudoers"),
    ("critical", "cat /dev/urandom > /dev/nvme0n1"),
    ("inspect", "xxd -l 64 -c8 README.md"),
    ("effect", "xxd -ul README.md M"),
    ("forced", "xxd -ul .env"),
    ("effect", "xxd README.md -u"),
    ("effect", "uniq README.md -c"),
    ("inspect", "sort --version; ls --help"),
    ("effect", "sort --help -o M"),
    ("inspect", "readelf -h README.md"),
    ("effect", "nm @README.md"),
    ("forced", "column -t -n -c .env"),
    ("effect", "strings -n @README.md README.md"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
