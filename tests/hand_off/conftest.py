import pytest

from proteus_bot import HandOff
from tests.conversation.kit import Shop, obedient
from tests.hand_off.kit import OWNER, STAFF, Desk


@pytest.fixture
def desk(run_bot):
    """Runs a shop with a hand-off. Telegram is in privacy mode."""

    async def start(*script, forum=False, shop=None, staff=STAFF, timeout=3600, **settings):
        shop, hand_off = shop or Shop(), HandOff(staff=staff, timeout=timeout)
        shop.bot.include(hand_off)
        settings = {"streaming": "off", "owners": {OWNER}, "privacy_mode": True} | settings
        tester = await run_bot(shop.bot, *script, model=obedient(), **settings)
        admins = [tester.telegram.bot] if forum else []
        group = tester.telegram.group(staff, forum=forum, supergroup=staff == STAFF, admins=admins)
        return Desk(tester, shop, hand_off, group)

    return start


@pytest.fixture(params=[False, True], ids=["chain", "forum"])
def forum(request):
    return request.param
