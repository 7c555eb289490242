import asyncio

import pytest

from proteus_bot import llm
from proteus_bot.llm import Fallback, Message, Request, Restarted, Retry, TextDelta
from proteus_bot.testing.model import Cut, FakeModel, Hold

HI = Request([Message.user("hi")])


@pytest.fixture
def waits(monkeypatch):
    """The waits that were asked for. None of them takes any time."""
    asked, sleep = [], asyncio.sleep

    async def record(seconds):
        if seconds:
            asked.append(seconds)
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", record)
    return asked


async def test_retry_waits_up_to_twice_as_long_each_time_then_gives_up(waits):
    model = FakeModel(default=llm.ServerError("down"))
    with pytest.raises(llm.ServerError):
        await Retry(model, attempts=4, delay=1).complete(HI)
    assert len(model.requests) == 4
    assert all(wait <= ceiling for wait, ceiling in zip(waits, [1, 2, 4], strict=True))


async def test_retry_waits_as_long_as_the_host_asks(waits):
    model = FakeModel(llm.RateLimitError(retry_after=7), "ok")
    assert (await Retry(model).complete(HI)).text == "ok"
    assert 7 <= waits[0] <= 7.5


@pytest.mark.parametrize(
    "error",
    [llm.AuthError(), llm.QuotaError(), llm.RateLimitError(retry_after=3600), KeyError("bug")],
)
async def test_retry_skips_what_cannot_succeed(error):
    with pytest.raises(type(error)):
        await Retry(FakeModel(error, "never")).complete(HI)


async def test_composed_wrappers_restart_once_for_each_answer_that_had_begun():
    primary = FakeModel(Cut("lost words"), llm.ServerError())
    provider = Fallback(Retry(primary, attempts=2, delay=0), FakeModel("saved"))
    *events, last = [event async for event in provider.stream(HI)]
    assert events == [TextDelta("lost "), Restarted(), TextDelta("saved")]
    assert last.response.text == "saved"


async def test_fallback_lets_an_overflow_and_its_own_failure_through():
    primary = FakeModel(llm.ContextOverflowError(), llm.AuthError())
    provider = Fallback(primary, FakeModel(llm.QuotaError()))
    with pytest.raises(llm.ContextOverflowError):
        await provider.complete(HI)
    with pytest.raises(llm.QuotaError):
        await provider.complete(HI)


async def test_cancellation_is_not_wrapped_or_retried():
    hold, secondary = Hold("slow answer"), FakeModel()
    call = asyncio.create_task(Retry(Fallback(FakeModel(hold), secondary)).complete(HI))
    await hold.reached()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    assert not secondary.requests


async def test_retry_does_not_ask_again_a_host_that_has_long_kept_silent():
    model = FakeModel(llm.TransportError("No answer in time."), "late")
    with pytest.raises(llm.TransportError):
        await Retry(model, max_wait=0).complete(HI)
    assert len(model.requests) == 1
