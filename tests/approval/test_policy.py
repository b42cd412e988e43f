import pytest

from approval.call import Call
from approval.policy import Policy
from approval.workspace import Workspace
from tests.approval.samples import stance


@pytest.mark.parametrize(
    ("own", "alias", "winner"),
    [("allow", "prompt", "Alias"), ("deny", "prompt", "Own"), ("prompt", "deny", "Alias")],
)
def test_the_strictest_policy_under_any_name_holds(own, alias, winner):
    tools = stance(own, "own") | stance(alias, "alias")
    policy = Policy(Workspace(("/w",), "/h"), tools=tools)
    assert policy.stance_on(Call("Own", aliases=("Alias",))) == (winner, tools[winner.lower()])
    assert policy.stance_on(Call("other")) is None
