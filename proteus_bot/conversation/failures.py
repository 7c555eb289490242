"""What a person is told when their turn has failed for good."""

from collections.abc import Sequence

from proteus_bot.agent import Tool
from proteus_bot.agent.state import RunState
from proteus_bot.texts import Texts


def account_of(run: RunState, tools: Sequence[Tool], texts: Texts) -> str:
    """The failure, with the calls that may have changed something. After one, it never says to
    try again."""
    only_read = {tool.name for tool in tools if tool.effects == {"reads"}}
    results = [r for message in run.messages for r in message.results if r.name not in only_read]
    done = dict.fromkeys(result.name for result in results if not result.is_error)
    unknown = dict.fromkeys(result.name for result in results if result.is_unknown)
    if not (done or unknown):
        return run.text
    lines = [texts.unfinished if run.text in (texts.failed, texts.model_slipped) else run.text]
    if done:
        lines.append(texts.calls_done.format(tools=", ".join(done)))
    if unknown:
        lines.append(texts.calls_unknown.format(tools=", ".join(unknown)))
    return "\n".join(lines)
