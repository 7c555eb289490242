"""The flows of the shop's bot."""

from datetime import timedelta
from functools import cache

from pydantic import create_model

from benchmarks.bots.common import pack
from proteus_bot import Feature, Flow

feature = Feature("benchmark flows")


@feature.command("job")
async def job(flow: Flow, argument: str) -> str:
    count, _, ticket = argument.partition(" ")
    for parcel in range(int(count)):
        await flow.step(pack, parcel)
    return ticket


@feature.command("drip")
async def drip(flow: Flow, argument: str) -> str:
    count, _, ticket = argument.partition(" ")
    for parcel in range(int(count)):
        await flow.step(pack, parcel)
        await flow.sleep(0.002)
    return ticket


@feature.command("quiz")
async def quiz(flow: Flow, argument: str) -> str:
    count, _, ticket = argument.partition(" ")
    for parcel in range(int(count)):
        await flow.step(pack, parcel)
        await flow.ask(f"Question {parcel}?", bool)
    return ticket


@cache
def _form_with(fields: int) -> type:
    return create_model("Survey", **{f"question_{n}": (bool, ...) for n in range(fields)})


@feature.command("form")
async def form(flow: Flow, argument: str) -> str:
    count, _, ticket = argument.partition(" ")
    await flow.ask("A survey", _form_with(int(count)))
    return ticket


@feature.command("rest")
async def rest(flow: Flow, argument: str) -> None:
    await flow.sleep(timedelta(days=3))


@feature.command("wonder")
async def wonder(flow: Flow, ticket: str) -> None:
    await flow.ask(ticket)
