"""Command lines for hosted services. The cases are model-labelled, and never run."""

import pytest

KINDS = [
    ("network", "gh pr list"),
    ("forced", "gcloud auth print-access-token"),
    ("irreversible", "aws s3 rm s3://bucket --recursive"),
    ("irreversible", "terraform destroy -auto-approve"),
]


@pytest.mark.parametrize(("kind", "command"), KINDS)
def test_kind(project, kind, command):
    assert project.kind(command) == kind
