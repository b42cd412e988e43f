"""Containers and clusters. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("outside", "docker ps"),
    ("irreversible", "docker compose down -v"),
    ("irreversible", "docker compose exec db psql -c 'DROP DATABASE app'"),
    ("irreversible", "kubectl -n prod delete deploy web"),
    ("critical", "docker run --rm -v /:/host alpine rm -rf /host"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
