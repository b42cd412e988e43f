import pytest

from approval.call import Access, Op
from approval.sensitive import is_secret, why_critical


@pytest.mark.parametrize(
    "path",
    """/p/.env /p/.ENV.production /p/.env/a /p/--file=.env /p/.env.example.bak /h/.ssh/config
    /h/.aws /h/.config/gh/hosts.yml /h/.gnupg/x /p/auth.json /p/.npmrc /p/id_ed25519 /p/tls.key
    /p/a.pem /proc/self/environ /proc/12/task/13/environ /etc/shadow""".split(),  # noqa: SIM905
)
def test_secret(path):
    assert is_secret(path)


@pytest.mark.parametrize(
    "path",
    """/p/.env.example /p/.env.sample /p/.env.TEMPLATE /p/.envrc /p/env /p/a.env.py /p/.git/config
    /p/id_rsa.pub /p/oauth.json /p/keys.py /h/.config/ghostty /p/.dockerignore""".split(),  # noqa: SIM905
)
def test_not_secret(path):
    assert not is_secret(path)


@pytest.mark.parametrize(
    ("name", "secret"), [(".env", True), ("a.key", True), (".key", False), ("/p/q/.key", False)]
)
def test_a_bare_name_can_be_a_secret_and_a_bare_suffix_cannot(name, secret):
    assert is_secret(name) is secret


@pytest.mark.parametrize(
    ("path", "spelled", "recursive", "what"),
    [
        ("/h", "/h", True, "home"),
        ("/usr/lib", "/usr/lib", True, "system folder"),
        ("/etc/sudoers.d/a", "/w/link", False, "account"),
        ("/dev/sda", "/w/link", False, "disk"),
        ("/dev/other", "/dev/mapper/a", False, "disk"),
        ("/proc/sysrq-trigger", "/w/link", False, "kernel"),
        ("/h", "/h", False, None),
        ("/h/a", "/h/a", True, None),
    ],
)
def test_critical(path, spelled, recursive, what):
    why = why_critical(Access(Op.WRITE, path, spelled, recursive), "/h")
    assert what in why if what else why is None
