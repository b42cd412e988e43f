from tests.approval.shell.conftest import project, tricky

__all__ = ["project", "tricky"]
