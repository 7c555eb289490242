"""Random interleavings of posts, claims, expiries, commits and releases, against a plain model."""

import asyncio
from dataclasses import dataclass, field
from itertools import count

import pytest
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from proteus_bot.store import Commit, LeaseLost, Post, Posted, Release, Writes
from tests.store.kit import bodies, contents

HOUR = 3600  # the model counts whole hours, so the seconds that a run takes never matter
SESSIONS = st.sampled_from(["chat:1", "chat:2", "chat:3"])
CHOICE = st.integers(0, 3)


@dataclass
class Session:
    items: list = field(default_factory=list)
    history: list = field(default_factory=list)
    state: bytes = b""
    due: int | None = None
    token: str | None = None
    arrived: bool = False
    number: int = 0


class Mailboxes(RuleBasedStateMachine):
    def __init__(self, store, run):
        super().__init__()
        self.store, self.run = store, run
        self.sessions, self.leases, self.spent = {}, [], set()
        self.hour, self.serial = 0, count()
        run(store.open())

    def arrive(self, post):
        session = self.sessions.setdefault(post.session, Session())
        session.items.append(post.body)
        if session.token:
            session.arrived = True
        elif session.due is None or session.due > self.hour:
            session.due = self.hour

    def new_post(self, session, **options):
        return Post(session, b"%d" % next(self.serial), **options)

    @rule(session=SESSIONS, dedupe=st.sampled_from([None, None, "a", "b"]))
    def enqueue(self, session, dedupe):
        post = self.new_post(session, dedupe=dedupe)
        [posted] = self.run(self.store.write(Writes(posts=[post])))
        assert posted is (Posted.DUPLICATE if dedupe in self.spent else Posted.STORED)
        if posted is Posted.STORED:
            self.spent |= {dedupe} - {None}
            self.arrive(post)

    @precondition(lambda self: self.hour < 20)  # within the life of a dedupe key
    @rule()
    def pass_an_hour(self):
        self.hour += 1
        self.store.clock.offset += HOUR

    @rule(room=st.integers(1, 3))
    def claim(self, room):
        times = sorted(s.due for s in self.sessions.values() if s.due is not None)
        leases = self.run(self.store.claim({"chat": room}, 1.5 * HOUR)).leases
        claimed = [self.sessions[lease.session] for lease in leases]
        assert [s.due for s in claimed] == [due for due in times if due <= self.hour][:room]
        for lease, session in zip(leases, claimed, strict=True):
            assert (lease.state, lease.history) == (session.state, session.history)
            assert (bodies(lease), lease.taken_over) == (session.items, bool(session.token))
            session.token, session.due = lease.token, self.hour + 1.5
            session.arrived, session.number = False, 0
        self.leases = leases + self.leases

    def pick(self, choice):
        lease = self.leases[choice % len(self.leases)]
        session = self.sessions.get(lease.session)
        return lease, session if session and session.token == lease.token else None

    @precondition(lambda self: self.leases)
    @rule(choice=CHOICE)
    def renew(self, choice):
        lease, session = self.pick(choice)
        assert self.run(self.store.renew([lease], 1.5 * HOUR)) == ([] if session else [lease])
        if session:
            session.due = self.hour + 1.5

    @precondition(lambda self: self.leases)
    @rule(
        choice=CHOICE,
        repeat=st.booleans(),
        consume=CHOICE,
        state=st.sampled_from([None, b"", b"s"]),
        history=st.sampled_from([None, [], [b"h"]]),
        to=st.lists(SESSIONS, max_size=1),
        release=st.none() | st.tuples(st.sampled_from([None, 0.75, 2.75]), st.booleans()),
    )
    def commit(self, choice, repeat, consume, state, history, to, release):
        lease, session = self.pick(choice)
        commit = Commit(
            posts=[self.new_post(name) for name in to],
            consume=[item.id for item in lease.items[:consume]],
            state=state,
            replace_history=history,
        )
        if release:
            hours, waiting = release
            commit.release = Release(hours and self.store.clock.now() + hours * HOUR, waiting)
        if session is None:
            with pytest.raises(LeaseLost):
                self.run(self.store.commit(lease, 99, commit))
            return
        repeat = repeat and session.number > 0
        session.number += not repeat
        self.run(self.store.commit(lease, session.number, commit))
        if repeat:
            return
        session.items = [body for body in session.items if body not in bodies(lease)[:consume]]
        session.state = session.state if state is None else state
        session.history = session.history if history is None else history
        for post in commit.posts:
            self.arrive(post)
        if release:
            self.release(session, *release)

    def release(self, session, hours, waiting):
        at_once = session.arrived or (session.items and not waiting)
        session.token = None
        session.due = self.hour if at_once else hours and self.hour + hours

    def teardown(self):
        saved = self.run(contents(self.store))
        self.run(self.store.close())
        assert {s.id: [i.body for i in s.items] for s in saved if s.kind == "session"} == {
            name: s.items
            for name, s in self.sessions.items()
            if s.items or s.state or s.history or s.due is not None
        }


@pytest.mark.parametrize("kind", ["memory", "redis"])
def test_the_store_agrees_with_the_model(kind, new_store):
    options = settings(
        derandomize=True, database=None, deadline=None, max_examples=40, stateful_step_count=40
    )
    with asyncio.Runner(loop_factory=asyncio.new_event_loop) as runner:
        run_state_machine_as_test(lambda: Mailboxes(new_store(kind), runner.run), settings=options)
