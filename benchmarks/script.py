"""The model's side. A question spells out its answer, so all chats can share one model."""

import itertools
import json
import re

from benchmarks.bots.common import PARAGRAPH
from proteus_bot.llm import Request
from proteus_bot.testing import calls
from proteus_bot.testing.model import Answer

_QUESTION = re.compile(r"Please (\w+) (\d+) (Ticket \d+\.)")
_ROUTING = {"mode": "parallel", "intents": [{"specialist": "orders"}, {"specialist": "billing"}]}
_PLAN = {"title": "Find the parcel", "tasks": [{"instruction": "Look the order up."}]}
_ARGUMENTS = {
    "recall": {"query": "wrapped gift"},
    "search_shelf": {"query": "order 1234 warehouse"},
}
_MATCH = re.compile(r"\[Part (\w+): .* start=(\d+)")
_tickets = itertools.count(1)


def new_ticket() -> str:
    """Ends a question and its answer, which shows that the right one has arrived whole."""
    return f"Ticket {next(_tickets)}."


def question(ticket: str, tool: str = "say", paragraphs: int = 1) -> str:
    return f"Please {tool} {paragraphs} {ticket}"


def answer(request: Request) -> Answer:
    if request.schema:
        return json.dumps(_PLAN if "tasks" in request.schema["properties"] else _ROUTING)
    asked = next(message for message in reversed(request.messages) if message.role == "user")
    if not (found := _QUESTION.search(asked.text)):
        return PARAGRAPH  # a summary, when a long chat is compacted
    tool, paragraphs, ticket = found.groups()
    results = request.messages[-1].results
    if tool != "say" and not results:
        if tool == "charge":  # the ledger must tell the orders apart
            return calls(tool, order_id=int(ticket.strip("Ticket .")))
        return calls(tool, **_ARGUMENTS.get(tool, {"order_id": 7}))
    if tool != "charge" and any(result.is_error for result in results):  # a kill cuts that off
        raise RuntimeError(f"A tool failed: {results}")
    if results and results[0].name == "search_shelf":
        [(part, start), *_] = _MATCH.findall(results[0].text)
        return calls("read_shelf", id=part, start=int(start))
    return PARAGRAPH * int(paragraphs) + ticket
