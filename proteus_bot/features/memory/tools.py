"""How the model and `/memory` reach a chat's notes."""

from proteus_bot.agent import Context
from proteus_bot.features.builtin import BuiltIn, own_command
from proteus_bot.features.facts import Fact
from proteus_bot.features.memory.service import MAX_MEMORY_CHARS, RECALLED, start

feature = BuiltIn("memory", start)


@feature.tool(idempotent=True, effects=["writes_memory"])
async def remember(ctx: Context, text: str) -> str:
    """Keep a short fact for later conversations in this chat. Say whom it is about."""
    return f"Remembered as {await ctx.remember(text)}."


@feature.tool(
    idempotent=True, effects=["reads"], max_result_chars=RECALLED * (MAX_MEMORY_CHARS + 12)
)
async def recall(ctx: Context, query: str = "") -> str:
    """Search what was remembered in this chat. Use it before saying that you do not know."""
    return (
        "\n".join(_lines(await feature.service(ctx).recall(ctx.chat, query)))
        or "Nothing is remembered."
    )


@feature.tool(idempotent=True, effects=["writes_memory"])
async def forget(ctx: Context, id: str) -> str:
    """Delete a memory, by the id that recall shows."""
    return {
        "deleted": "Forgotten.",
        "missing": "There is no such memory.",
        "refused": "It is someone else's, and only an admin may delete it.",
    }[await feature.service(ctx).forget(ctx.chat, ctx.user, id)]


@own_command(feature, "memory", lambda texts: texts.about_memory)
async def list_or_delete(ctx: Context, argument: str) -> str:
    memory = feature.service(ctx)
    texts = memory.languages.of(ctx.user)
    match argument.lower().split():
        case ["delete", name]:
            return {
                "deleted": texts.memory_deleted,
                "missing": texts.no_such_memory,
                "refused": texts.not_your_memory,
            }[await memory.forget(ctx.chat, ctx.user, None if name == "all" else name)]
    lines = _lines(await memory.all(ctx.chat))
    return "\n".join([texts.memories, *lines]) if lines else texts.no_memories


def _lines(facts: list[Fact]) -> list[str]:
    return [f"{fact.name}: {fact.value}" for fact in facts]
