"""People who go through flows, and what became of their answers and of the flows' steps."""

import math
import re
import time
from collections import Counter
from dataclasses import dataclass, field

from tests.chaos.flow_app import COLOURS
from tests.chaos.person import Person
from tests.chaos.script import MARK

OPENINGS = ("Which box", "Which ribbon", "Which name", "Which street", "Approve", "Which remark")
"""How a flow's questions and its card begin, in their order."""
END = len(OPENINGS)
QUITTING_SHARE = 0.07  # at each of those


@dataclass
class Order:
    """One flow, as its person has gone through it."""

    mark: str
    after: int
    """The id of the message that began it."""
    answers: list[str] = field(default_factory=list)
    """What was given, and not taken for an ordinary message."""
    answered_place: int = -1
    approved_at: float = math.inf
    quit_after: float = math.inf
    """The id of the question or the card at which they cancelled it."""
    last_word: str = ""

    @property
    def has_quit(self):
        return self.quit_after != math.inf

    def place_of(self, message):
        """How far this message shows that the flow has come, or -1."""
        text = message.text if message.id > self.after else ""
        if text.startswith("Cancelled") and message.id < self.quit_after:
            return -1  # it has no mark, and a crash can repeat the one of the order before
        if f"Order {self.mark} has" in text or ": Place an order" in text:
            return END
        places = (n for n, opening in enumerate(OPENINGS) if text.startswith(opening))
        return next(places, -1) if self.mark in MARK.findall(text) else -1

    def received(self):
        """The answers and the steps' outcomes that the flow has named at its end."""
        found = re.search(r"has (.+), reserve (\w+), charge (\w+)\.", self.last_word)
        return found and (found[1].split(" / "), {"reserve": found[2], "charge": found[3]})


class Shopper(Person):
    """Places orders until the faults are over, by the command and through the model in turn."""

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.orders, self.passed_on = [], []

    async def act(self, stage):
        verbs = self._random.sample(["/order", "order"], 2)
        while not (stage.is_settled and any(order.received() for order in self.orders)):
            await self._rest()
            mark = self._write(verbs[len(self.orders) % 2])
            self.orders.append(order := Order(mark, self.chat.transcript[-1].id))
            await self._go_through(order)

    def unanswered(self):
        """Its messages are judged by its orders, but for `/forget`."""
        return sum(forgetting.confirmed_at == math.inf for forgetting in self.forgettings)

    @property
    def is_unheard(self):
        """Whether the flow is still at the question that they have answered last."""
        order = self.orders[-1] if self.orders else None
        if not order or order.has_quit:
            return False
        reached = max(map(order.place_of, self.chat.messages), default=-1)
        return reached == order.answered_place != -1

    def out_of_order(self):
        return 0  # a flow's last word quotes its earlier marks

    async def _go_through(self, order):
        moves = [self._choose, self._choose, self._type, self._type, self._decide, self._type]
        for place, move in enumerate(moves):
            asked = await self.chat.wait_for(lambda m, at=place: order.place_of(m) >= at)
            if order.place_of(asked) == END:
                break
            await self._rest()
            if order.place_of(asked) > place or not asked.buttons:  # something else has answered it
                order.answers += [None] * (move != self._decide)
                continue
            if self._random.random() < QUITTING_SHARE:
                await self._quit(order, asked)
                break
            order.answered_place = place
            await move(order, asked)
        if not order.last_word:
            order.last_word = (await self.chat.wait_for(lambda m: order.place_of(m) == END)).text

    async def _choose(self, order, question):
        """Some press twice at once, and some press any choice once the next question is open."""
        data = dict(zip(COLOURS, (button.data for button in question.buttons), strict=False))
        order.answers.append(colour := self._random.choice(COLOURS))
        self._press(data[colour], question)
        if (roll := self._random.random()) < 0.3:
            self._press(data[colour], question)
        elif roll < 0.6:
            await self.chat.wait_for(lambda m: order.place_of(m) > order.place_of(question))
            self._press(data[self._random.choice(COLOURS)], question)

    async def _type(self, order, question):
        """An answer that the model has got in the flow's place is counted, and given again."""
        while True:
            mark = self._write("say")
            order.answers.append(f"say {mark}")
            reply = await self.chat.wait_for(
                lambda m, mark=mark: (
                    order.place_of(m) > order.place_of(question) or mark in MARK.findall(m.text)
                )
            )
            if order.place_of(reply) > order.place_of(question):
                return
            self.passed_on.append(order.answers.pop())
            await self._rest()

    async def _decide(self, order, card):
        approve, deny = (button.data for button in card.buttons)
        presses = self._random.choice([[approve], [approve, approve], [deny]])
        if approve in presses:
            order.approved_at = time.time()
        for data in presses:
            self._press(data, card)

    async def _quit(self, order, asked):
        """At a card the step is approved first, so that the two race."""
        order.quit_after, ways = asked.id, ["/cancel", "/forget"]
        if asked.text.startswith("Approve "):
            await self._decide(order, asked)
        else:
            ways += ["/stop", "button"]
        match self._random.choice(ways):
            case "/forget":
                self._say_forget()
                await self._wait_until_forgotten()
                order.last_word = "Erased"
            case "button":
                self._press(asked.buttons[-1].data, asked)
            case command:
                self._count(self.chat.send(command))

    def _press(self, data, message):
        self.updates += 1
        self.chat.press_data(data, message=message)


def flow_violations(shoppers, steps):
    orders = {order.mark: order for shopper in shoppers for order in shopper.orders}
    runs = Counter((run["mark"], run["step"]) for run in steps)
    ends = [(order, *found) for order in orders.values() if (found := order.received())]
    heard = [
        *((order, answers) for order, answers, _ in ends),
        *((orders[run["mark"]], run["answers"]) for run in steps if "answers" in run),
    ]
    wrong = {
        (order.mark, place)
        for order, answers in heard
        for place, answer in enumerate(answers)
        if order.answers[place : place + 1] != [answer]
    }
    stuck = [order for order in orders.values() if not order.last_word]
    broken = [o for o in orders.values() if o.last_word and not (o.has_quit or o.received())]
    return {
        "steps run twice": sum(count > 1 for count in runs.values()),
        "steps run unapproved": sum(
            run["step"] == "charge" and run["at"] < orders[run["mark"]].approved_at for run in steps
        ),
        "steps with a false outcome": sum(
            outcome != "OutcomeUnknown" and (outcome == "Done") != ((order.mark, step) in runs)
            for order, _, outcomes in ends
            for step, outcome in outcomes.items()
        ),
        "answers lost": sum(len(shopper.passed_on) + shopper.is_unheard for shopper in shoppers),
        "answers given to the wrong question": len(wrong),
        "flows that never ended": len(stuck),
        "flows that broke off": len(broken),
    }


def flow_figures(shoppers, steps):
    orders = [order for shopper in shoppers for order in shopper.orders]
    return {
        "flows": len(orders),
        "flows cancelled or erased": sum(order.has_quit for order in orders),
        "answers to flows": sum(len(order.answers) for order in orders),
        "steps run": len(steps),
        "steps reported as unknown": sum(o.last_word.count("OutcomeUnknown") for o in orders),
    }
