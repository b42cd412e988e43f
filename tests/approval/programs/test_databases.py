"""Database clients and migration tools. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("effect", "sqlite3 app.db .tables"),
    ("irreversible", "mysql -e 'TRUNCATE TABLE users'"),
    ("irreversible", "redis-cli -n 2 FLUSHDB"),
    ("irreversible", "bin/rails db:drop"),
    ("irreversible", "php artisan migrate:fresh --env=testing"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
