"""Knowledge with a real embedding model. A model wrote the answers and the questions."""

import pytest

from proteus_bot import Knowledge, Settings
from proteus_bot.bot.factories import knowledge_from
from tests.models import hosts

pytestmark = [pytest.mark.models, pytest.mark.timeout(900)]

FAQ = {
    "Refunds are paid to the original card within five days.": "When do I get my money back?",
    "Parcels reach most addresses in two working days.": "How long does shipping take?",
    "The shop opens at nine and closes at six.": "What are your business hours?",
    "Reset a forgotten password from the sign-in page.": "I can't log into my account",
    "Every kettle has a two-year guarantee against defects.": "Is there a warranty?",
    "Students receive ten percent off with a valid ID.": "Any discount if I'm at university?",
    "We accept Visa, Mastercard and bank transfers.": "Which payment methods can I use?",
    "Dogs on a leash are welcome inside.": "Can I bring my pet?",
    "Our cakes may contain traces of peanuts and gluten.": "I have a food allergy",
    "Leave your vehicle in the garage behind the building.": "Where can I park the car?",
    "Vacancies are listed on the careers page.": "Are you hiring? I want a job",
    "Unsubscribe with the link at the foot of the newsletter.": "Stop sending me emails",
}


@pytest.fixture
def faq(tmp_path):
    (folder := tmp_path / "faq").mkdir()
    for number, answer in enumerate(FAQ):
        (folder / f"{number}.txt").write_text(answer)
    return folder


@pytest.fixture
async def knowledge(faq, embeddings_url, tmp_path):
    settings = Settings(
        llm_provider="ollama",
        llm_base_url=embeddings_url,
        llm_embed_model=hosts.EMBEDDING_MODEL,
        data_dir=tmp_path,
    )
    async with knowledge_from(faq, settings) as knowledge:
        await knowledge.refresh()
        yield knowledge


async def found_first(knowledge):
    found = {answer: await knowledge.search(question, 1) for answer, question in FAQ.items()}
    return sum(passage.text == answer for answer in FAQ for passage in found[answer])


async def test_paraphrases_are_found(knowledge, faq, tmp_path):
    async with Knowledge(faq, index_dir=tmp_path) as by_keywords:
        assert await found_first(by_keywords) <= 3
    assert await found_first(knowledge) >= 10


async def test_small_talk_finds_nothing(knowledge):
    assert [await knowledge.search(text) for text in ("hi", "thanks", "good evening")] == [[]] * 3


async def test_a_passage_that_is_too_long_for_the_model(knowledge, faq, caplog):
    (faq / "tea.txt").write_text("Oolong, sencha and matcha teas. " + "x9;q7," * 180)
    await knowledge.refresh()
    assert (await knowledge.search("hot drinks from Japan"))[0].source == "tea.txt"
    assert not caplog.messages
