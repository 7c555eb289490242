import json

from proteus_bot import tool

TOKEN = "a-token-for-these-tests"
AUTHORIZED = {"Authorization": f"Bearer {TOKEN}"}
HELLO = {"session_id": "s", "message": "Hello"}


@tool(confirm=True)
def refund(order: int) -> str:
    return f"Refunded {order}."


async def post(client, path, body=None, **options):
    async with client.post(path, json=body, **options) as response:
        return response.status, await response.json()


async def events_of(response):
    assert response.content_type == "text/event-stream"
    async for line in response.content:
        if line.startswith(b"data: "):
            yield json.loads(line.removeprefix(b"data: "))


def shown(events):
    text = ""
    for event in events:
        if event["type"] == "text":
            text += event["text"]
        elif event["type"] == "retract":
            text = text[: len(text) - event["length"]]
    return text
