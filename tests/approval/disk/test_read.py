import errno
import os
import tracemalloc

import pytest

from approval.disk.read import read_file


@pytest.mark.parametrize(("name", "data"), [("a", b"text"), ("absent", None), ("a/below", None)])
def test_a_file_is_read_whole(tree, name, data):
    assert read_file(f"{tree(files={'a': 'text'})}/{name}", 4) == data


@pytest.mark.parametrize(
    ("name", "limit", "number", "why"),
    [
        ("folder", 9, errno.EINVAL, "is a folder"),
        ("pipe", 9, errno.EINVAL, "not a regular file"),
        ("big", 2**19, errno.EFBIG, " 512 KiB"),
        ("big", 2**20, errno.EFBIG, " 1 MiB"),
    ],
)
def test_an_error_names_the_file_and_the_cause(tree, name, limit, number, why):
    top = tree("folder/a", {"big": "a" * (limit + 1)})
    os.mkfifo(f"{top}/pipe")
    with pytest.raises(OSError, match=why) as raised:
        read_file(f"{top}/{name}", limit)
    assert (raised.value.errno, raised.value.filename) == (number, f"{top}/{name}")


def test_a_huge_file_is_not_loaded(tree):
    path = f"{tree('huge')}/huge"
    os.truncate(path, 2**26)
    tracemalloc.start()
    try:
        with pytest.raises(OSError, match="limit"):
            read_file(path, 2**10)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()
