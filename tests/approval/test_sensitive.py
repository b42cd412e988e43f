import pytest

from approval.sensitive import is_secret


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
