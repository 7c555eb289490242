"""What the panel lists: turns and flows, put together from the bot's reports.

It lives in the page's process and goes by stored ids, so an entry outlasts a reload of the bot.
"""

import itertools
import re
from collections.abc import Callable
from dataclasses import asdict, dataclass, field

from proteus_bot.llm import Usage
from proteus_bot.testing.telegram.records import Json

_KEPT = 200
_TITLES = {
    "goal": "Work on a goal",
    "summary": "A summary of the history",
    "job": "A job",
    "outbox": "A message to a chat",
}
_FLOW_ENDINGS = {"changed": "code changed", "lost_access": "lost access"}


@dataclass(eq=False)
class _Entry:
    id: int
    session: str
    run: str = ""
    title: str = ""
    status: str = ""
    """Empty for work whose end is not reported."""
    has_reported: bool = False
    facts: Json = field(default_factory=dict)
    """Passed on to the page as they are."""
    calls: dict[str, Json] = field(default_factory=dict)
    prompts: list[int] = field(default_factory=list)

    @property
    def is_flow(self) -> bool:
        return self.session.startswith("flow:")

    def note(self, call: Json) -> None:
        """Keeps the newest audit entry of each call. An erasure writes them again, in any order.

        One with no time is not stored yet, and is newer than any that is."""
        stored_at = self.calls.get(call["call"], call)["at"]
        if (at := call["at"] or stored_at) >= stored_at:
            self.calls[call["call"]] = call | {"at": at}


class Activity:
    def __init__(self) -> None:
        self.prompts: dict[int, Json] = {}
        self.listeners: dict[str, Callable[[Json], None]] = {
            "reportStart": self._start,
            "reportPrompt": self._add_prompt,
            "reportCall": self._add_call,
            "reportCalls": self._update_calls,
            "reportCard": self._add_card,
            "reportError": self._add_error,
            "reportTurn": self._end_turn,
            "reportFlow": self._update_flow,
        }
        self._entries: list[_Entry] = []
        self._cards: dict[str, Json] = {}
        self._numbers, self._prompt_numbers = itertools.count(1), itertools.count(1)

    def view(self) -> Json:
        return {
            "turns": [self._entry_view(entry) for entry in self._entries if not entry.is_flow],
            "flows": [self._flow_view(entry) for entry in self._entries if entry.is_flow],
        }

    def _entry_view(self, entry: _Entry) -> Json:
        cards = {card["call"]: card for card in self._cards.values()}
        calls = [call | {"card": cards.get(call["call"])} for call in entry.calls.values()]
        status = entry.status
        if status == "stopped" and any(call["decided_by"] == "withdrawal" for call in calls):
            status = "withdrawn"
        known = {"id": entry.id, "title": entry.title, "status": status, "prompts": entry.prompts}
        return entry.facts | known | {"calls": calls}

    def _flow_view(self, entry: _Entry) -> Json:
        view, is_running = self._entry_view(entry), not entry.status
        steps = [dict(step) for step in view.get("steps", ())]
        has_card = any(call["card"] for call in view["calls"])
        for step in steps:
            is_waiting = has_card or step["kind"] != "step"
            if_open = "not finished" if entry.status else "waiting" if is_waiting else "working"
            step["status"] = step["status"] or if_open
        is_waiting = any(step["status"] == "waiting" for step in steps)
        status = entry.status or ("waiting" if is_waiting else "working")
        return view | {"steps": steps, "status": status, "is_running": is_running}

    def _entry(self, session: str, run: str) -> _Entry:
        """A flow has one entry, and so has a run. What fails outside both gets a new one."""
        is_flow, lane = session.startswith("flow:"), session.partition(":")[0]
        for entry in reversed(self._entries):
            if entry.session == session and (is_flow or (run and entry.run == run)):
                return entry
        entry = _Entry(next(self._numbers), session, run, _TITLES.get(lane, ""))
        self._entries.append(entry)
        if len(self._entries) > _KEPT:
            self._entries.remove(min(self._entries, key=lambda e: e.is_flow and not e.status))
        return entry

    def _turn(self, report: Json) -> _Entry:
        """A turn that is cut off before it has saved anything begins again, as a new run."""
        session, run = report["session"], report["run"]
        own = [entry for entry in self._entries if entry.session == session and entry.run]
        if own and run not in (entry.run for entry in own):
            last = own[-1]
            is_same_user = last.facts.get("user") == report["user"]
            if not last.has_reported and last.status in ("working", "retrying") and is_same_user:
                last.run = run
        entry = self._entry(session, run)
        entry.facts |= {"user": report["user"], "chat": report["chat"]}
        return entry

    def _start(self, report: Json) -> None:
        entry = self._turn(report)
        entry.status, entry.facts["asked"] = "working", report["asked"]

    def _end_turn(self, report: Json) -> None:
        """One that has waited is reported after each stretch of work."""
        entry = self._turn(report)
        facts, entry.has_reported = entry.facts, True
        entry.status = "waiting" if report["status"] == "pending" else report["status"]
        facts["usage"] = asdict(Usage(**facts.get("usage", {})) + Usage(**report["usage"]))
        for name in ("seconds", "cost"):
            facts[name] = facts.get(name, 0) + (report[name] or 0)
        facts["model"] = report["model"] or facts.get("model")
        if entry.status == "failed" or not entry.prompts:  # such as a cap's words, or a hook's
            facts["said"] = report["said"]

    def _add_error(self, report: Json) -> None:
        session, run = report["session"], report["run"]
        if run and session.startswith("chat:"):
            entry = self._turn(report)
            entry.status = "retrying"  # if it is final, its report follows
        else:
            entry = self._entry(session, run)
            entry.facts |= {"user": report["user"], "chat": report["chat"]}
            if not entry.is_flow:
                entry.title, entry.status = entry.title or "A handler", "failed"
        entry.facts["error"] = report["error"]

    def _add_prompt(self, report: Json) -> None:
        entry = self._entry(report["session"], report["run"])
        entry.prompts.append(number := next(self._prompt_numbers))
        self.prompts[number] = report["prompt"]
        self.prompts.pop(number - _KEPT, None)
        if entry.status == "waiting":
            entry.status = "working"

    def _add_call(self, report: Json) -> None:
        call = report["call"]
        run = re.split("[-.]", call["call"])[0]
        (self._holder_of(call) or self._entry(report["session"], run)).note(call)

    def _update_calls(self, report: Json) -> None:
        for call in reversed(report["calls"]):
            if entry := self._holder_of(call):
                entry.note(call)

    def _holder_of(self, call: Json) -> _Entry | None:
        return next((entry for entry in self._entries if call["call"] in entry.calls), None)

    def _add_card(self, report: Json) -> None:
        if report["card"]:
            self._cards[report["id"]] = report["card"]
        else:
            self._cards.pop(report["id"], None)

    def _update_flow(self, report: Json) -> None:
        entry = self._entry(report["session"], "")
        entry.facts |= {name: report[name] for name in ("user", "chat", "steps", "steps_left_out")}
        entry.title = report["name"].replace("command:", "/").removeprefix("button:")
        ending: str = report.get("ending", "")
        entry.status = _FLOW_ENDINGS.get(ending, ending)
