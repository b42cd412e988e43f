import pytest

from approval.disk.repository import Repository, find_repository

LAYOUT = {
    "main/.git/objects/a": "",
    "main/.git/worktrees/linked/gitdir": "~/linked/.git\n",
    "main/.git/other/odd/gitdir": "~/odd/.git\n",
    "main/sub/.git": "gitdir: ../.git/modules/sub\n",
    "linked/.git": "gitdir: ~/main/.git/worktrees/linked\n",
    "thief/.git": "gitdir: ~/main/.git/worktrees/linked\n",
    "stray/.git": "gitdir: ~/main/.git/modules/sub\n",
    "odd/.git": "gitdir: ~/main/.git/other/odd\n",
    "fake/.git": "gitdir: ~/no-objects/worktrees/fake\n",
    "no-objects/worktrees/fake/gitdir": "~/fake/.git\n",
    "empty/.git": "",
    "garbled/.git": "gitdir: \0",
}


@pytest.mark.parametrize(
    ("folder", "found"),
    [
        ("main/a/b", "main main/.git main/.git"),
        ("linked", "linked main/.git main/.git/worktrees/linked"),
        ("main/sub", "main/sub main/.git/modules/sub main/.git/modules/sub"),
    ],
)
def test_a_repository_is_found(tree, folder, found):
    top = tree(files=LAYOUT)
    assert find_repository(f"{top}/{folder}") == Repository(*(f"{top}/{p}" for p in found.split()))


@pytest.mark.parametrize("folder", ["thief", "stray", "odd", "fake", "empty", "garbled"])
def test_a_pointer_that_the_layout_does_not_bear_out_leads_nowhere(tree, folder):
    folder = f"{tree(files=LAYOUT)}/{folder}"
    assert find_repository(folder) == Repository(folder, f"{folder}/.git", f"{folder}/.git")


def test_a_folder_may_be_in_no_repository(tree):
    assert find_repository(tree()) is None
