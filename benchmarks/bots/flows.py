"""The flows of the shop's bot. Their steps do nothing, so all that is measured is the journal."""

from datetime import timedelta

from proteus_bot import Feature, Flow

feature = Feature("benchmark flows")


async def pack(parcel: int) -> dict[str, int]:
    return {"parcel": parcel}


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


@feature.command("rest")
async def rest(flow: Flow, argument: str) -> None:
    await flow.sleep(timedelta(days=3))


@feature.command("wonder")
async def wonder(flow: Flow, ticket: str) -> None:
    await flow.ask(ticket)
