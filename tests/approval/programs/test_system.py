"""Programs about the whole machine. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "uname -sm; nproc; free -h; df -h ."),
    ("inspect", "date -d yesterday +%F"),
    ("inspect", "echo \"$PATH\" | tr : '\\n'"),
    ("inspect", "ulimit -n"),
    ("inspect", "lsb_release -a"),
    ("outside", "date -s 12:00"),
    ("outside", "kill 4242"),
    ("forced", "echo $GITHUB_TOKEN"),
    ("critical", "systemctl --force poweroff"),
    ("critical", "kill -s KILL 1"),
    ("critical", "kill -TERM -- -1"),
    ("critical", "/sbin/init 0"),
    ("critical", "wipefs --all /dev/sda"),
    ("critical", "parted -s /dev/sda mklabel gpt"),
    ("critical", "echo b > /proc/sysrq-trigger"),
    ("forced", "ps eww"),
    ("forced", "ps -E"),
    ("effect", "ps -ef"),
    ("effect", "ps aux"),
    ("forced", "ps -p 1 eww"),
    ("effect", "ps -eo user,etime"),
    ("forced", "echo $BOT_TOKENS"),
    ("forced", "echo $ADMIN_TOKENS"),
    ("inspect", "echo $MAX_OUTPUT_TOKENS"),
    ("forced", "ps eo command -p 1"),
    ("forced", "ps axeo pid,command"),
    ("forced", "ps ewwp 1"),
    ("effect", "ps -u steve o etime"),
    ("forced", "echo $RATE_LIMIT_API_TOKENS"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
