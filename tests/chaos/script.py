"""The model's part. People's messages carry marks, such as `m12`, and its answers quote them."""

import re

from proteus_bot.testing import calls
from tests.chaos.files import marks_in_files

MARK = re.compile(r"\bm\d+\b")


def instructions(ctx):
    return f"You are a shop's support agent. The customer is {ctx.user.id}."


def customer_of(request):
    return int(re.search(r"The customer is (\d+)", request.system)[1])


def question_of(request):
    *_, asked = (message for message in request.messages if message.role == "user")
    return asked


def words_of(message):
    """Without the bot's own notes."""
    return "\n".join(line for line in message.text.splitlines() if not line.startswith("["))


def answer(request):
    asked, results = question_of(request), request.messages[-1].results
    said = words_of(asked)
    if not MARK.search(said):  # a summary, which keeps every mark so that it can be traced
        return " ".join(
            ["We spoke of", *(m for x in request.messages for m in MARK.findall(x.text))]
        )
    wanted = re.findall(r"(refund|find|credit|rebate|escalate|order) (m\d+)", said)
    if wanted and not results:
        return [calls(tool, mark=mark) for tool, mark in wanted]
    read = (f"Read {mark}." for mark in marks_in_files(asked))
    outcomes = (result.text for result in results)
    return " ".join(["This is the answer to", *MARK.findall(said), *read, *outcomes])
