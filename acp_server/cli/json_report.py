"""`musepi run --format json`: one object to a line, ending with the result."""

import json
import sys

from acp_server.agent import events
from acp_server.agent.events import Event, Stop
from acp_server.agent.frontend import Answer, Question
from acp_server.cli.exit_codes import Exit


class JsonReport:
    def __init__(self) -> None:
        self._last_reply: list[str] = []

    def show(self, event: Event) -> None:
        match event:
            case events.Text():
                self._last_reply.append(event.text)
                _line("text", text=event.text)
            case events.Thought():
                _line("thought", text=event.text)
            case events.Notice():
                _line("notice", text=event.text)
            case events.Retrying():
                self._last_reply.clear()
                _line("retry", cause=event.cause, seconds=round(event.seconds, 3))
            case events.PlanChanged():
                _line("plan", steps=[{"content": c, "status": s} for c, s in event.steps])
            case events.CallStarted(card):
                self._last_reply.clear()
                _line(
                    "tool_call", id=card.id, tool=card.tool, title=card.title, input=card.arguments
                )
            case events.CallFinished(card):
                _line(
                    "tool_result",
                    id=card.id,
                    status="failed" if event.failed else "completed",
                    ran=event.ran,
                    why=event.why,
                    text=event.text,
                    diff=card.diff._asdict() if card.diff and not event.failed else None,
                    exitCode=event.exit_status,
                )

    def asked(self, question: Question, answer: Answer | None) -> None:
        text = "\n".join(question.paragraphs)
        _line("question", id=question.card.id, text=text, answer=answer and answer.choice.kind)

    def end_line(self) -> None:
        """Every line is whole already."""

    def finish(self, code: Exit, stop: Stop | None, message: str | None) -> None:
        text = "".join(self._last_reply)
        _line("result", exitCode=code, stopReason=stop, text=text, error=message)


def _line(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), file=sys.__stdout__, flush=True)
