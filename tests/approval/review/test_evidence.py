import json

from approval.call import Call
from approval.decide import decide
from approval.policy import Policy
from approval.review.evidence import Conversation, gather
from approval.workspace import Workspace

CALL = Call("tool")
DECISION = decide(CALL, Policy(Workspace(("/w",), "/h")))
LONG = Conversation(
    [f"{n} " + "x" * 9000 for n in range(500)], "s" * 99_000, [("tool", "y" * 9000)] * 500
)


def test_evidence_is_bounded_and_anchored_at_the_first_and_latest_turn():
    evidence = gather(CALL, {"content": "z" * 10**6}, [], DECISION, [], LONG, 200)
    turns = [words.split()[0] for words in json.loads(evidence.text)["user_words"]]
    assert len(evidence.text) < 100_000 and not evidence.is_whole
    assert turns[0] == "0" and turns[-2:] == ["498", "499"]


def test_no_context_messages_shows_none_of_the_conversation():
    shown = json.loads(gather(CALL, {}, [], DECISION, [], LONG, 0).text)
    assert (shown["user_words"], shown["untrusted_data"]) == ([], {"summary": None, "recent": []})
