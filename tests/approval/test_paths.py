import pytest

from approval.call import Access, Op
from approval.paths import PathError, is_within, may_be_within, resolve


@pytest.fixture(scope="module")
def top(tmp_path_factory):
    top = tmp_path_factory.mktemp("paths").resolve()
    (top / "ws").mkdir()
    (top / "out/deep").mkdir(parents=True)
    (top / "ws/link").symlink_to("../out/deep")
    (top / "ws/all").symlink_to("/")
    (top / "alias").symlink_to("ws")
    return str(top)


@pytest.mark.parametrize(
    ("op", "path", "real", "spelled"),
    [
        (Op.READ, "a", "~/ws/a", "~/ws/a"),
        (Op.READ, ".", "~/ws", "~/ws"),
        (Op.READ, "..", "~", "~"),
        (Op.READ, "./a//b/", "~/ws/a/b", "~/ws/a/b"),
        (Op.READ, "link", "~/out/deep", "~/ws/link"),
        (Op.WRITE, "link/new", "~/out/deep/new", "~/ws/link/new"),
        (Op.READ, "link/../a", "~/out/a", "~/ws/a"),
        (Op.READ, "~/alias/a", "~/ws/a", "~/alias/a"),
        (Op.READ, "all", "/", "~/ws/all"),
        (Op.READ, "all/absent", "/absent", "~/ws/all/absent"),
        (Op.READ, "//absent", "/absent", "/absent"),
        (Op.READ, "/..", "/", "/"),
        (Op.DELETE, "link", "~/ws/link", "~/ws/link"),
        (Op.DELETE, "./link", "~/ws/link", "~/ws/link"),
        (Op.DELETE, "link/", "~/out/deep", "~/ws/link"),
        (Op.DELETE, "link/a", "~/out/deep/a", "~/ws/link/a"),
        # Followed here, these would lead to musepi's own process and not the command's.
        (Op.READ, "/proc/self/.//environ", "/proc/self/environ", "/proc/self/environ"),
        *((Op.READ, *[f"/dev/{name}"] * 3) for name in ("fd/0", "stdin", "stdout", "stderr")),
    ],
)
def test_resolve(top, op, path, real, spelled):
    path, real, spelled = (text.replace("~", top) for text in (path, real, spelled))
    assert resolve(op, path, f"{top}/ws") == Access(op, real, spelled, False)
    quick = resolve(op, path, f"{top}/ws", recursive=True, cwd_is_real=True)
    assert quick == Access(op, real, spelled, True)


def test_a_link_in_the_working_folder_is_followed(top):
    assert resolve(Op.READ, "a", f"{top}/alias")[1:3] == (f"{top}/ws/a", f"{top}/alias/a")


@pytest.mark.parametrize("cwd_is_real", [False, True])
@pytest.mark.parametrize(
    ("cwd", "path", "real"), [("/", "absent", "/absent"), ("/dev", "stdin", "/dev/stdin")]
)
def test_a_name_in_a_system_folder(cwd, path, real, cwd_is_real):
    assert resolve(Op.READ, path, cwd, cwd_is_real=cwd_is_real) == Access(Op.READ, real, real)


@pytest.mark.parametrize(("path", "why"), [("", "empty"), ("a\0b", "NUL")])
def test_what_is_no_path_is_an_error(path, why):
    with pytest.raises(PathError, match=why):
        resolve(Op.READ, path, "/w")


@pytest.mark.parametrize(
    ("path", "folder", "surely", "maybe"),
    [
        ("/w", "/w", True, True),
        ("/w/a", "/w/", True, True),
        ("/w", "/", True, True),
        ("/W/a", "/w", False, True),
        ("/w/a", "/W", False, True),
        ("/w2", "/w", False, False),
        ("/w", "/w/a", False, False),
    ],
)
def test_within(path, folder, surely, maybe):
    assert (is_within(path, folder), may_be_within(path, folder)) == (surely, maybe)
