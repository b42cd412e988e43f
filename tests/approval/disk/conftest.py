import pytest


@pytest.fixture
def tree(tmp_path):
    """Makes files from their names and contents, and gives the folder that holds them."""
    top = tmp_path.resolve()

    def tree(empty="", files=None):
        for name, content in (dict.fromkeys(empty.split(), "") | (files or {})).items():
            (top / name).parent.mkdir(parents=True, exist_ok=True)
            (top / name).write_text(content.replace("~", str(top)))
        return str(top)

    return tree
