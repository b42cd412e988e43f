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


@pytest.mark.parametrize(
    ("path", "offset", "why"),
    [
        *((path, 0, "plain path") for path in (None, 7, "", "a\0", "sub/../sub/a")),
        *(("sub/a", offset, "offset") for offset in (-1, 1.0, "1", True, 2**53)),
        (".git/config", 0, "sensitive"),
        ("/absent", 0, "workspace"),
        ("absent", 0, "No such file"),
        ("\ud800", 0, "malformed"),
        ("link", 0, "regular file"),
    ],
)
def test_a_refusal_says_why(places, path, offset, why):
    with places[2] as reader, pytest.raises(ReadRefused, match=why):
        reader.read(path, offset)


@pytest.mark.parametrize(
    ("data", "offset", "text"), [(b"", 0, "(empty)"), (b"ab", 1, "b"), (b"a\xff", 0, "a\ufffd")]
)
def test_any_bytes_can_be_read(places, data, offset, text):
    (places[0] / "file").write_bytes(data)
    with places[2] as reader:
        assert reader.read("file", offset) == text


def test_a_file_that_changes_while_it_is_read_is_refused(places, monkeypatch):
    def read_during_a_write(*_):
        (places[0] / "sub/a").write_text("longer text")
        return b"text"

    monkeypatch.setattr(os, "pread", read_during_a_write)
    with places[2] as reader, pytest.raises(ReadRefused, match="changed"):
        reader.read("sub/a")


def test_32_temporary_files_are_leased_whatever_else_is_named_or_missing(places):
    root, temporary, _ = places
    files = [temporary / str(number) for number in range(33)]
    for file in files:
        file.write_text("text")
    named = map(str, [root / "sub/a", temporary / "absent", *files])
    workspace = Workspace((f"{root}-absent", str(root)), "/h")
    with GuardedReader(workspace, str(root), named, [str(root.parent)]) as reader:
        assert reader.read(str(files[31])) == "text"
        with pytest.raises(ReadRefused):
            reader.read(str(files[32]))


def test_no_descriptor_is_left_open(places):
    before = os.listdir("/dev/fd")
    with places[2] as reader:
        reader.read("sub/a")
    assert os.listdir("/dev/fd") == before


@pytest.mark.parametrize("change", ["rewrite", "replace", "remove"])
@pytest.mark.parametrize("name", ["root/sub/a", "tmp/named"])
def test_it_knows_when_a_file_is_no_longer_what_was_read(places, name, change):
    root, temporary, reader = places
    file = root.parent / name
    with reader:
        reader.read(str(file))
        assert not reader.has_gone_stale()
        if change == "rewrite":
            file.write_text("longer than before")
            reader.read(str(file))
        elif change == "replace":
            (temporary / "other").rename(file)
        else:
            file.unlink()
        assert reader.has_gone_stale()
