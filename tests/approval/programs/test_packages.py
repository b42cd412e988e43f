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
    ("irreversible", "yarn npm publish"),
    ("irreversible", "yarn workspace a publish"),
    ("irreversible", "yarn workspaces foreach -A npm publish"),
    ("irreversible", "yarn workspace a exec rm -rf src"),
    ("irreversible", "pnpm -r exec git push --force"),
    ("irreversible", "pnpm -w publish --access public"),
    ("network", "npm -w a install left-pad"),
    ("effect", "bun -e 'require(\"fs\")'"),
    ("effect", "pnpm -r exec tsc --noEmit"),
    ("effect", "yarn workspace a exec tsc"),
    ("effect", "npm test -- -g login"),
    ("outside", "npm link -g"),
    ("outside", "npm -g link"),
]
GRANTS = [
    ("npm run lint", "npm run lint -- --fix"),
    ("yarn npm whoami", "yarn npm whoami"),
    ("yarn workspace a test", "yarn workspace a test"),
    ("pnpm --filter a run lint", "pnpm --filter a run lint --fix"),
    (None, "bun -e 'console.log(1)'"),
    (None, "deno eval 1"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind


@pytest.mark.parametrize(("subject", "command"), GRANTS)
def test_grant(project, subject, command):
    assert project.grants(command) == [subject]
