import pytest
from pydantic import BaseModel

from proteus_bot.llm import Message, Request, Response, StructuredOutputError, Usage, structured
from proteus_bot.testing.model import FakeModel

HI = Request([Message.user("hi")])


class Route(BaseModel):
    to: str


def costing(text, finish="done"):
    return Response(Message.assistant(text), finish, Usage(10, 1))


@pytest.mark.parametrize(
    "answer",
    [
        Route(to="a}"),
        '```json\n{"to": "a}"}\n```',
        'Sure {thing}: {"to": "a}"} Anything else?',
        'A draft is {"to": "b"}, or {"to": oops}. Final: {"to": "a}"}',
    ],
)
async def test_finds_the_answer(answer):
    model = FakeModel(answer)
    assert (await structured(model, HI, Route)).value == Route(to="a}")
    assert model.requests[0].schema == Route.model_json_schema()
    assert '"required": ["to"]' in model.requests[0].role


async def test_a_repair_names_the_fault_and_is_counted():
    model = FakeModel(costing('Here: {"to": 3}'), costing('{"to": "a"}'))
    assert (await structured(model, HI, Route)).usage == Usage(20, 2)
    assert "to: Input should be a valid string" in model.requests[1].messages[-1].text


@pytest.mark.parametrize(
    ("answer", "calls"),
    [(costing("no"), 3), (costing('{"a":' * 50_000), 3), (costing("No.", "refused"), 1)],
)
async def test_gives_up_and_says_what_it_cost(answer, calls):
    with pytest.raises(StructuredOutputError) as caught:
        await structured(FakeModel(default=answer), HI, Route)
    assert caught.value.usage == Usage(10 * calls, calls)
