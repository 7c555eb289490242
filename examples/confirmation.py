"""A gated tool, decided on the spot and then after a pause: python examples/confirmation.py"""

import asyncio

from proteus_bot import Agent, provider_from_env, tool
from proteus_bot.agent import PendingCall, SavedRun
from proteus_bot.testing import FakeModel, calls

# Stands in until .env names a real model. It answers with the tool's result.
demo = FakeModel(
    calls("refund", order_id=7),
    lambda request: request.messages[-1].results[0].text,
    calls("refund", order_id=8),
    lambda request: request.messages[-1].results[0].text,
)


@tool(confirm=True)
def refund(order_id: int) -> str:
    """Refund an order."""
    return f"Order {order_id} is refunded."


def ask(call: PendingCall) -> bool:
    return input(f"Run {call.tool} {call.arguments}? [y/N] ").strip().lower() == "y"


async def main() -> None:
    async with provider_from_env(default=demo) as model:
        agent = Agent(model, tools=[refund])
        print((await agent.run("Refund order 7.", confirm=ask)).text)

        # With no `confirm`, the run stops and becomes data, which any process can take up later.
        result = await agent.run("Refund order 8.")
        while result.state:
            stored = result.state.to_json()
            decisions = {call.id: ask(call) for call in result.pending}
            result = await agent.resume(SavedRun.from_json(stored), decisions)
        print(result.text)


if __name__ == "__main__":
    asyncio.run(main())
