"""What a run came to. It reads only the chats, the host's log and what the bot has written."""

import math
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.chaos.caps import bills
from tests.chaos.flows import flow_figures, flow_violations
from tests.chaos.payments import booked_twice

OUTDATED = ("its tool no longer exists", "Invalid arguments")


@dataclass(frozen=True)
class Report:
    violations: dict[str, int]
    figures: dict[str, int]


def violations(cast, stage, host, remains, cap):
    refunds, credits, payments = map(stage.ledger, ("refunds", "credits", "payments"))
    runs = Counter(run["mark"] for run in (*refunds, *credits))
    approved_at = {mark: at for p in cast.customers for mark, at in p.approved_at.items()}
    approved = _marks_of(cast.customers, "Approved by") | cast.approvals.marks()
    refused = _marks_of(cast.customers, "Withdrawn", "Denied by")
    told = _marks_of(cast.people, "The outcome is unknown") | _marks_of(cast.claimants, *OUTDATED)
    return {
        "unanswered": sum(person.unanswered() for person in cast.people),
        "out of order": sum(person.out_of_order() for person in cast.people),
        "gated calls run twice": sum(count > 1 for count in runs.values()),
        "gated calls run unapproved": sum(
            run["mark"] in refused or run["at"] < approved_at.get(run["mark"], math.inf)
            for run in refunds
        ),
        "approved calls dropped in silence": len(approved - runs.keys() - told),
        "calls run on an outdated card": sum(not cast.approvals.cover(run) for run in credits),
        **cast.clerks.violations(stage, host),
        "broadcast recipients missed": cast.broadcast.missed(),
        **cast.hand_offs.violations(cast.people),
        "broadcasts miscounted": cast.broadcast.miscounted(stage.ledger("counts")),
        **flow_violations(cast.shoppers, stage.ledger("steps")),
        "payments lost": cast.till.lost(payments),
        "payments booked twice": booked_twice(payments),
        "files answered unread": sum(person.unread_files() for person in cast.people),
        "requests with forgotten words": _leaks(cast.people, host.calls),
        "forgotten words in the store": len(remains.marks & _forgotten(cast.people)),
        "tokens past cap and overshoot": sum(
            max(billed - cap - overshoot, 0) for billed, overshoot in bills(host.calls).values()
        ),
    }


def figures(cast, stage, host, remains, cap):
    people = cast.people
    texts = [text for person in people for text in person.chat.texts]
    runs = {run["mark"] for ledger in ("refunds", "credits") for run in stage.ledger(ledger)}
    return {
        "updates": sum(person.updates for person in people),
        "delivered twice": sum(person.duplicates for person in people),
        "429": sum(call.status == 429 for call in stage.telegram.refusals),
        "messages from the bot": len(texts),
        "repeated messages": sum(person.repeated_messages() for person in cast.customers),
        "notices of a delay": sum("I cannot answer right now" in text for text in texts),
        "gated calls run": len(runs),
        "outcomes reported as unknown": len(_marks_of(people, "The outcome is unknown")),
        "cards asked again": cast.approvals.asked_again(),
        "calls ended by a deploy": len(_marks_of(cast.claimants, *OUTDATED)),
        **cast.clerks.figures(),
        "broadcast recipients": len(cast.broadcast.recipients),
        **cast.hand_offs.figures(),
        **flow_figures(cast.shoppers, stage.ledger("steps")),
        "payments": len(cast.till.charges),
        "checkouts answered late": cast.till.late_checkouts,
        "files": sum(len(person.files) for person in people),
        "files left on a shelf": len(remains.shelved),
        "summaries asked for": sum(call.step is None for call in host.calls),
        "/forget": sum(len(person.forgettings) for person in people),
        "messages stopped by /forget": sum(person.stopped() for person in cast.customers),
        "users who met their cap": sum(bool(spender.refusals) for spender in cast.spenders),
        "largest bill": max((billed for billed, _ in bills(host.calls).values()), default=0),
        "cap": cap,
    }


def _marks_of(people, *phrases):
    return {mark for person in people for words in phrases for mark in person.marks_of(words)}


def _forgotten(people):
    return {mark for person in people for f in person.forgettings for mark in f.earlier}


def _leaks(people, calls):
    """Requests with words from before a `/forget`: beside later words, or after its reply."""
    forgettings = defaultdict(list, {person.chat.id: person.forgettings for person in people})
    return sum(
        any(
            call.marks & f.earlier and (call.marks - f.earlier or call.at > f.confirmed_at)
            for f in forgettings[call.user]
        )
        for call in calls
    )
