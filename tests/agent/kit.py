from proteus_bot import Agent
from proteus_bot.agent import TextDelta, TextRetracted
from proteus_bot.testing import FakeModel, calls


def echo(request):
    """A step that answers with the results of the last calls."""
    return " | ".join(result.text for result in request.messages[-1].results)


async def result_of(tool, name=None, /, context=None, **arguments):
    """What the model is told after one call."""
    agent = Agent(FakeModel(calls(name or tool.__name__, **arguments), echo), tools=[tool])
    return (await agent.run("Go", **({"context": context} if context else {}))).text


def shown(events):
    """The text that one who follows the stream is left with."""
    text = ""
    for event in events:
        if isinstance(event, TextDelta):
            text += event.text
        elif isinstance(event, TextRetracted):
            text = text[: len(text) - event.length]
    return text


def routing(mode, *specialists):
    intents = ", ".join(f'{{"specialist": "{name}", "task": "do {name}"}}' for name in specialists)
    return f'{{"mode": "{mode}", "intents": [{intents}]}}'
