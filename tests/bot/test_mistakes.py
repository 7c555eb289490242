import pytest

from proteus_bot import Bot, ConfigError


async def handler(ctx, argument):
    return argument


@pytest.mark.parametrize(
    ("mistake", "remedy"),
    [
        (lambda: Bot().command(handler), r'Write @bot\.command\("NAME"\)'),
        (lambda: Bot().button(handler), r'Write @bot\.button\("NAME"\)'),
        (lambda: Bot().on("mesage"), "Write 'message'"),
        (lambda: Bot().lifespan(handler), "one `yield`"),
        (lambda: Bot(provider="openai"), "set LLM_PROVIDER"),
    ],
)
def test_a_mistake_in_a_definition_names_its_remedy(mistake, remedy):
    with pytest.raises(ConfigError, match=remedy):
        mistake()


def test_an_update_type_newer_than_the_framework_is_taken():
    assert Bot().on("managed_bot")(handler) is handler
