import functools

import pytest

from proteus_bot import Agent, Bot, ConfigError, Context


async def handler(ctx, argument):
    return argument


async def one(ctx): ...


async def swapped(argument: str, context: Context): ...


async def counts(ctx, number: int): ...


async def yields(ctx, argument):
    yield argument


async def takes_a_context(context: "Context"): ...


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda: Bot().command(handler), r'Write @bot\.command\("NAME"\)'),
        (lambda: Bot().button(handler), r'Write @bot\.button\("NAME"\)'),
        (lambda: Bot().on("mesage"), "Write 'message'"),
        (lambda: Bot().lifespan(handler), "one `yield`"),
        (lambda: Bot().command("x")(one), r"takes \(ctx\).*parameters \(ctx, argument\)"),
        (lambda: Bot().button("x")(swapped), "context is given the data"),
        (lambda: Bot().command("x")(counts), "number is given text"),
        (lambda: Bot().tool("search"), "name='search'"),
        (lambda: Bot().reducer(one), r"@bot.reducer\("),
        (lambda: Bot().on("poll")(yields), "Use return"),
        (lambda: Bot().before_turn(one), r"\(ctx, text\)"),
        (lambda: Bot().after_turn(one), r"\(ctx, report\)"),
        (lambda: Bot().on_error(one), r"\(ctx, error\)"),
        (lambda: Bot().rule(handler), r"\(action\)"),
        (lambda: Bot().lifespan(yields), r"parameters \(\)"),
        (lambda: Bot().every(one), "Say when it runs"),
        (lambda: Bot().every("0 9 * * *")(handler), r"\(ctx\)"),
        (lambda: Bot().subscriber("*")(handler), r"\(event\)"),
        (lambda: Bot().attention("*")(takes_a_context), "context is given the event"),
        (lambda: Bot().tool(one, confirm=handler), r"confirm= of the tool 'one'"),
        (lambda: Bot().tool(one, summary=handler), r"summary= of the tool 'one'"),
        (lambda: Bot(lambda: "Be kind."), r"the instructions takes \(\)"),
        (lambda: Agent(rules=[handler]), r"\(action\)"),
        (lambda: Bot(provider="openai"), "set LLM_PROVIDER"),
    ],
)
def test_a_mistake_in_a_definition_names_its_remedy(mistake, remedy):
    with pytest.raises(ConfigError, match=remedy):
        mistake()


def test_an_update_type_newer_than_the_framework_is_taken():
    assert Bot().on("managed_bot")(handler) is handler


def test_any_function_that_can_take_the_call_is_taken():
    @functools.wraps(one)
    async def wrapped(*arguments): ...

    async def with_more(ctx, argument, page=1, *, size=10): ...

    for function in (wrapped, with_more, functools.partial(with_more, size=5), print):
        assert Bot().command("x")(function) is function
