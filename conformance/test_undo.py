import os

from conformance.harness.replies import bash, call


def tree(world):
    return {
        path: (
            path.lstat().st_mode,
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
        )
        for path in world.project.rglob("*")
    }


def edit(path, old, new):
    return call("edit", path=path, old_string=old, new_string=new)


def test_undo_restores_the_last_turn_byte_for_byte(world):
    world.file("a", b"\xef\xbb\xbfone\r\ncaf\xe9").chmod(0o750)
    world.file("folder/deep/binary", bytes(range(256)))
    world.file("b", "two")
    (world.project / "link").symlink_to("a")
    client = world.turn(call("write", path="earlier", content="x"), "Done.", flags=["--yolo"])
    before = tree(world)
    world.model.script(
        [edit("a", "one", "1"), edit("a", "1", "uno"), call("write", path="new/sub/c", content="")],
        [call("delete", path="folder"), call("delete", path="link")],
        [call("move", source="b", destination="moved/b"), edit("moved/b", "two", "2")],
        call("write", path="b", content="in its place"),
    )
    client.prompt()
    client.prompt("/undoo")
    assert tree(world) != before
    client.prompt("/undo")
    assert tree(world) == before and "shell commands did is not covered" in client.said
    client.prompt("/undo")
    assert tree(world) == before and "changed nothing" in client.said
    client.prompt()
    assert world.model.heard("The user undid")


def test_undo_leaves_what_has_changed_since(world):
    for name in "abc":
        world.file(name, "one")
    calls = [
        edit("a", "one", "1"),
        edit("b", "one", "1"),
        call("delete", path="c"),
        bash("touch d"),
    ]
    client = world.turn(calls, flags=["--yolo"])
    world.file("a", "mine")
    world.file("c", "mine")
    client.prompt("/undo")
    assert [world.text(name) for name in "abcd"] == ["mine", "one", "mine", ""]
    assert client.said.count("has changed since") == 2
    client.close()
    assert not os.listdir(world.agent_folder / "undo")
