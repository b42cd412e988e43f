from tests.approval.shell.conftest import project

__all__ = ["project"]
