"""What a person is told when their turn has failed for good."""

from collections.abc import Sequence

from proteus_bot.agent import Tool
from proteus_bot.agent.state import RunState
from proteus_bot.texts import Texts


def account_of(run: RunState, tools: Sequence[Tool], texts: Texts) -> str:
    """The failure, with the calls that may have changed something. After one, it never says to
    try again."""
    if not (calls := calls_made(run, tools, texts)):
        return run.text
    is_retry_advice = run.text in (texts.failed, texts.model_slipped)
    return "\n".join([texts.unfinished if is_retry_advice else run.text, *calls])


def calls_made(run: RunState, tools: Sequence[Tool], texts: Texts) -> list[str]:
    """A line for the calls that have changed something, and one for those that may have."""
    only_read = {tool.name for tool in tools if tool.effects == {"reads"}}
    results = [r for message in run.messages for r in message.results if r.name not in only_read]
    done = dict.fromkeys(result.name for result in results if not result.is_error)
    unknown = dict.fromkeys(result.name for result in results if result.is_unknown)
    lines = []
    if done:
        lines.append(texts.calls_done.format(tools=", ".join(done)))
    if unknown:
        lines.append(texts.calls_unknown.format(tools=", ".join(unknown)))
    return lines
