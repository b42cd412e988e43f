import os

import pytest

from approval.review.reader import PAGE_BYTES, GuardedReader, ReadRefused
from approval.workspace import Workspace


@pytest.fixture
def places(tmp_path):
    root, temporary = tmp_path.resolve() / "root", tmp_path.resolve() / "tmp"
    for name in ("sub/a", ".git/config", ".env.example", "id_rsa", "linked"):
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("text")
    temporary.mkdir()
    for name in ("named", "other"):
        (temporary / name).write_text(name)
    (root / "link").symlink_to("sub/a")
    (root / "through").symlink_to("sub")
    (temporary / "link").symlink_to("other")
    os.link(root / "linked", root / "hard")
    os.mkfifo(root / "pipe")
    named = [f"{temporary}/named", f"{temporary}/link", "/etc/hosts"]
    return (
        root,
        temporary,
        GuardedReader(Workspace((str(root),), "/h"), str(root), named, [str(temporary)]),
    )


@pytest.mark.parametrize(
    "path",
    [
        *("link", "through/a", "hard", "pipe", "sub", ".git/config", ".env.example", "id_rsa"),
        *("sub/../sub/a", "{tmp}/other", "{tmp}/link", "/etc/hosts", "", "a\0", "."),
    ],
)
def test_refused(places, path):
    _, temporary, guarded = places
    with guarded as reader, pytest.raises(ReadRefused):
        reader.read(path.format(tmp=temporary))


def test_a_file_comes_in_pages(places):
    root, _, guarded = places
    (root / "big").write_text("a" * PAGE_BYTES + "end")
    with guarded as reader:
        assert reader.read("big").endswith(f"a\n[3 more bytes from offset {PAGE_BYTES}]")
        assert reader.read(f"{root}/big", PAGE_BYTES) == "end"


def test_swapping_a_leased_file_or_the_root_changes_nothing_that_is_read(places):
    root, temporary, guarded = places
    with guarded as reader:
        (temporary / "named").rename(temporary / "moved")
        (temporary / "other").rename(temporary / "named")
        root.rename(root.with_name("gone"))
        root.symlink_to(temporary)
        assert (reader.read(f"{temporary}/named"), reader.read("sub/a")) == ("named", "text")


def test_it_is_dead_once_the_review_ends(places):
    with places[2] as reader:
        assert reader.read("sub/a") == "text"
    with pytest.raises(ReadRefused):
        reader.read("sub/a")
