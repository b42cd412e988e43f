import pytest

from approval.review.contract import instructions


@pytest.mark.parametrize("blank", ["", " \n"])
def test_a_blank_policy_adds_nothing(blank):
    assert instructions(blank) == instructions(None)


def test_the_users_policy_comes_after_the_fixed_instructions():
    text = instructions(" Never deploy.\n")
    assert text.startswith(instructions(None)) and text.endswith("\nNever deploy.")
