"""The example of a bot that answers from a folder."""

import re
from pathlib import Path

from tests.docs.scenarios import scenario
from tests.documents import samples


@scenario("knowledge.md", "Answering from a folder")
async def test_an_answer_names_its_source(example, run_bot):
    def answer(request):
        [label] = re.findall(r"\[src:\d+\]", request.messages[-1].text)
        return f"Returns are free within 30 days {label}."

    bot = example.load().bot
    write_terms()
    reply = await (await run_bot(bot, answer)).say("Returns?")
    assert reply.text == "Returns are free within 30 days [1].\n\nSources:\n[1] terms.pdf, page 2"


def write_terms():
    Path("faq").mkdir()
    Path("faq/terms.pdf").write_bytes(samples.pdf(["Welcome.", "Returns are free for 30 days."]))
