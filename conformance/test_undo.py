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


def test_a_change_that_fails_leaves_the_earlier_turn_undoable(world):
    world.file("notes", "precious")
    world.file("file")
    client = world.turn(call("delete", path="notes"), "Done.", flags=["--yolo"])
    world.model.script(
        call("move", source="file", destination="new/"),
        call("write", path="file/below", content=""),
    )
    client.prompt()
    client.prompt("/undo")
    assert world.text("notes") == "precious" and not world.has("new")


def test_a_file_that_a_command_changed_between_two_edits_is_left_whole(world):
    world.file("a", "one\ntwo\n")
    world.file("d/x", "one")
    calls = [edit("a", "one", "1"), bash("echo three >> a"), edit("a", "two", "2")]
    calls += [call("move", source="d", destination="e"), edit("e/x", "one", "1")]
    client = world.turn(*calls, call("write", path="new", content=""), flags=["--yolo"])
    world.file("e/x", "mine")
    client.prompt("/undo")
    assert (world.text("a"), world.text("e/x")) == ("1\n2\nthree\n", "mine")
    assert f"Removed `{world.project}/new`" in client.said and "Restored" not in client.said
