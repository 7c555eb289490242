"""Everyone who takes part in a run."""

from itertools import count, islice
from random import Random

from tests.chaos.broadcast import Broadcast
from tests.chaos.caps import Spender
from tests.chaos.clerks import CLERKS, Clerks, Haggler
from tests.chaos.crowd import Customer
from tests.chaos.deploys import Approvals, Claimant
from tests.chaos.flows import Shopper
from tests.chaos.hand_offs import HandOffs
from tests.chaos.payments import Till

LEAST_SPENT = 5000  # tokens a move, on average: a spender ends even if no cap stops them


class Cast:
    def __init__(self, plan, telegram):
        users = count(1)

        def people(kind, number):
            return [
                kind(telegram, user, Random(f"{plan.seed}/{user}"), plan.pause)
                for user in islice(users, number)
            ]

        self.customers = people(Customer, plan.chats)
        self.spenders = people(Spender, plan.chats // 10)
        self.claimants = people(Claimant, plan.chats // 10)
        self.people = [*self.customers, *self.spenders, *self.claimants]
        self.people += (hagglers := people(Haggler, len(CLERKS)))
        self.clerks = Clerks(telegram, hagglers)
        self.shoppers = people(Shopper, plan.chats // 4)
        self.people += self.shoppers
        self.till = Till(telegram)
        self.approvals = Approvals(telegram, self.claimants)
        self.broadcast = Broadcast(telegram, self.people, plan.recipients, Random(plan.seed))
        self.hand_offs = HandOffs(plan, telegram)
        self._plan = plan

    def crowd_acts(self):
        """Faults go on for as long as one of these does."""
        plan, till = self._plan, self.till
        return {
            **{p: p.act(plan.updates // plan.chats, till) for p in self.customers},
            **{p: p.act(plan.cap // LEAST_SPENT, till) for p in self.spenders},
        }

    def other_acts(self, stage):
        people = (*self.claimants, *self.shoppers)
        return [
            self.broadcast.act(stage, self._plan.pause),
            *(person.act(stage) for person in people),
            *self.clerks.acts(stage),
            *self.hand_offs.acts(stage),
        ]
