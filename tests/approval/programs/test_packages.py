"""Package managers. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("inspect", "npm ls --depth=0"),
    ("inspect", "pip show requests"),
    # uv starts the project's own interpreter to answer.
    ("effect", "uv pip list"),
    ("inspect", "node --version && npm -v"),
    ("network", "npm install left-pad"),
    ("irreversible", "pnpm publish --access public"),
    ("irreversible", "npx prisma migrate reset --force"),
    ("irreversible", "uv run alembic downgrade base"),
]
GRANTS = [
    ("npm run lint", "npm run lint -- --fix"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind


@pytest.mark.parametrize(("subject", "command"), GRANTS)
def test_grant(project, subject, command):
    assert project.grants(command) == [subject]
