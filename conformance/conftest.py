import pytest

pytest.register_assert_rewrite("conformance.harness")

from conformance.harness import node  # noqa: E402
from conformance.harness.world import World  # noqa: E402


@pytest.fixture(scope="session", autouse=True)
def node_packages():
    node.install()


@pytest.fixture
def world(tmp_path):
    made = World(tmp_path)
    yield made
    made.close()
