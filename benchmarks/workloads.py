"""Every workload. Most run at their usual size and at ten times that."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from functools import partial

from benchmarks import contents, features, files, flows, loads
from benchmarks.broadcast import broadcast, unpaced_broadcast
from benchmarks.stage import PEERS, Figures, Setup, Stage


@dataclass(frozen=True)
class Workload:
    load: Callable[[Stage, int], Awaitable[Figures]]
    size: int = 0
    """0 for a job that has no size."""
    unit: str = ""
    setup: Setup = field(default_factory=Setup)
    peers: tuple[str, ...] = ()
    is_scaled: bool = True

    @property
    def sizes(self) -> list[int]:
        return [self.size, 10 * self.size] if self.size and self.is_scaled else [self.size]

    def label(self, size: int) -> str:
        return f"{size:,} {self.unit}" if size else ""


_CHATS = "chats at once"
_CALLERS = "callers at once"
_TEAM = Setup(env={"BENCH_FEATURE": "specialists"})
_events = partial(loads.events, kind="parcel.shipped")
_goals = partial(loads.events, kind="parcel.lost")
_streamed = partial(loads.http_chat, stream=True)


def _converting(make: files.Make, size: int = 20, unit: str = "MB") -> Workload:
    load = partial(files.beside_a_conversion, make=make, unit=1_000_000 if unit == "MB" else 1)
    return Workload(load, size, unit, is_scaled=False)


def _surges() -> dict[str, Workload]:
    styles = {"broadcast": "stored", "broadcast-loop": "loop", "broadcast-gather": "gather"}
    broadcasts = {
        name: (partial(broadcast, style=style), 20_000, "chats") for name, style in styles.items()
    }
    sent = {"pdf": [contents.scan], "png": [contents.png], "txt": [contents.text]}
    sent["mixed"] = [make for kind in sent.values() for make in kind]
    floods = {
        f"files-{name}": (partial(files.flood, kinds=kinds), 50, "users at once")
        for name, kinds in sent.items()
    }
    setup = Setup(flood_limits=True, default_caps=True, patience=1200)
    return {
        name + store: Workload(*load, replace(setup, redis=not store), is_scaled=False)
        for name, load in (broadcasts | floods).items()
        for store in ("", "-sqlite")
    }


def _flows() -> dict[str, Workload]:
    job, drip = (partial(flows.steps, name=name) for name in ("job", "drip"))
    quiz, form = (partial(flows.questions, name=name) for name in ("quiz", "form"))
    http_quiz, http_form = (partial(flows.questions_over_http, name=n) for n in ("quiz", "form"))
    kinds = {
        "flow-steps": Workload(job, 100, "steps", peers=("dbos",)),
        "flow-long": Workload(job, 900, "steps"),
        "flow-questions": Workload(quiz, 10, "questions"),
        "flow-questions-http": Workload(http_quiz, 10, "questions", Setup(http=True)),
        "flow-form": Workload(form, 3, "fields"),
        "flow-form-http": Workload(http_form, 3, "fields", Setup(http=True)),
        "flow-sleeps": Workload(drip, 50, "sleeps"),
        "flow-sleeps-long": Workload(drip, 450, "sleeps"),
        "flow-waiting": Workload(flows.waiting, 10_000, "waiting", Setup(patience=1200)),
    }
    return {
        name + store: _on_sqlite(workload) if store else workload
        for name, workload in kinds.items()
        for store in ("", "-sqlite")
    }


def _on_sqlite(workload: Workload) -> Workload:
    return replace(workload, setup=replace(workload.setup, redis=False), peers=())


def _inside(program: str, webhook: bool = False) -> Setup:
    return Setup(webhook=webhook, env={"BENCH_INSIDE": program})


_ALL = Setup(env={"BENCH_FEATURE": "all"})
_FEATURES = {
    "all-features": Workload(features.crowd_of_languages, 50, _CHATS, _ALL),
    "filters": Workload(features.filters, 5, "filters", _ALL),
    "attachment": Workload(features.attachment, 200, "kB", _ALL),
    "data": Workload(partial(features.repeated, name="keep"), 20, "sets and gets", _ALL),
    "data-stored": Workload(features.data_among_many, 500, "values stored", _ALL),
    "edit": Workload(features.edits, 20, _CHATS, _ALL),
    "call": Workload(partial(features.repeated, name="locate"), 20, "calls", _ALL),
    "payments": Workload(features.payments, 20, _CHATS, _ALL),
    "note": Workload(partial(features.repeated, name="notes"), 5, "notes", _ALL),
    "history": Workload(features.history, 10, "turns", _ALL),
    "forget": Workload(features.forget, 10, "turns and values", _ALL),
    "cli-history": Workload(partial(features.printed, words="history 1000"), 10, "turns", _ALL),
    "cli-usage": Workload(partial(features.printed, words="usage"), 10, "turns", _ALL),
    "knowledge-turn": Workload(features.knowledge, 100, "pages"),
    "cli-search": Workload(partial(features.knowledge, by_command=True), 100, "pages"),
    "card-edit": Workload(features.edited_cards, 10, _CHATS, _ALL),
    "hand-off": Workload(features.hand_offs, 10, _CHATS, _ALL),
    "hand-off-relay": Workload(features.relay, 20, "exchanges", _ALL),
    "fastapi": Workload(loads.crowd, 20, _CHATS, _inside("fastapi", webhook=True)),
    "aiogram-feed": Workload(loads.crowd, 20, _CHATS, _inside("aiogram")),
}


# Unless its setup says otherwise: one replica, long poll, Redis, and the OpenAI-compatible wire.
WORKLOADS = {
    "poll": Workload(loads.crowd, 100, _CHATS, peers=PEERS),
    "poll-2-replicas": Workload(loads.crowd, 50, _CHATS, Setup(replicas=2)),
    "webhook": Workload(loads.crowd, 20, _CHATS, Setup(webhook=True), peers=("peer",)),
    "webhook-2-replicas": Workload(loads.crowd, 20, _CHATS, Setup(webhook=True, replicas=2)),
    "sqlite": Workload(loads.crowd, 50, _CHATS, Setup(redis=False)),
    "anthropic": Workload(loads.crowd, 50, _CHATS, Setup(wire="anthropic")),
    "responses": Workload(loads.crowd, 50, _CHATS, Setup(wire="responses")),
    "ollama": Workload(loads.crowd, 50, _CHATS, Setup(wire="ollama")),
    "first-text": Workload(loads.first_text, 3, "turns", Setup(pace=0.001), peers=PEERS),
    "flood-limits": Workload(loads.crowd, 30, _CHATS, Setup(flood_limits=True)),
    "long-chat": Workload(loads.long_chat, 20, "turns", peers=PEERS),
    "long-chat-sqlite": Workload(loads.long_chat, 20, "turns", Setup(redis=False)),
    "long-answer": Workload(loads.long_answer, 10, "paragraphs"),
    "group-edits": Workload(loads.group_edits, 20, "groups at once", Setup(pace=0.08)),
    "approvals": Workload(loads.approvals, 10, _CHATS, peers=PEERS),
    "approvals-2-replicas": Workload(loads.approvals, 10, _CHATS, Setup(replicas=2)),
    "tools": Workload(loads.many_tools, 10, "tools", peers=("peer",)),
    "orchestration": Workload(loads.crowd, 20, _CHATS, _TEAM),
    "http": Workload(loads.http_chat, 50, _CALLERS, Setup(http=True)),
    "http-stream": Workload(_streamed, 50, _CALLERS, Setup(http=True)),
    "http-stream-2-replicas": Workload(_streamed, 50, _CALLERS, Setup(http=True, replicas=2)),
    "rendering": Workload(loads.rendering, 15, "paragraphs"),
    "documents": Workload(partial(files.documents, make=contents.text), 50, "kB"),
    "documents-pdf": Workload(partial(files.documents, make=contents.book), 100, "kB"),
    "photos": Workload(files.photos, 200, "kB"),
    "shelf": Workload(files.shelf, 200, "kB"),
    "converting-pdf": _converting(contents.book),
    "converting-png": _converting(contents.png),
    "converting-txt": _converting(contents.text),
    "converting-xlsx": _converting(contents.workbook, 100_000, "rows"),
    "recall": Workload(loads.recall, 50, "memories"),
    "events": Workload(_events, 50, "events at once", Setup(http=True)),
    "goals": Workload(_goals, 20, "goals at once", Setup(http=True)),
    "reminders": Workload(loads.waiting_reminders, 10_000, "waiting"),
    "broadcast-unpaced": Workload(unpaced_broadcast, 2000, "chats"),
    "broadcast-unpaced-sqlite": Workload(unpaced_broadcast, 2000, "chats", Setup(redis=False)),
    **_FEATURES,
    **_surges(),
    **_flows(),
    "start-up": Workload(loads.start_up, peers=PEERS),
    "help": Workload(loads.show_help, setup=Setup(redis=False)),
    "ask": Workload(loads.ask, 5, "kB piped in", Setup(redis=False)),
}

# Names that stand for a table of the performance page.
GROUPS = {
    "peers": [*(name for name, workload in WORKLOADS.items() if workload.peers), "killed"],
    "features": [*_FEATURES, "flow-questions", "flow-*-http", "flow-form", "flow-sleeps"],
    "interfaces": [
        *("*-2-replicas", "sqlite", "anthropic", "responses", "ollama", "flood-limits"),
        *("long-chat-sqlite", "long-answer", "group-edits", "orchestration", "http", "http-stream"),
        *("rendering", "recall", "events", "goals", "documents*", "photos", "shelf", "ask"),
    ],
}
