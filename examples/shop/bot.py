"""The whole bot: `proteus-bot dev bot.py`, or `proteus-bot run bot.py`."""

from accounts import accounts
from core import bot
from db import database
from news import news
from orders import STAFF, orders
from plus import plus
from returns import returns

from proteus_bot import HandOff

bot.include(database, accounts, orders, returns, plus, news, HandOff(staff=STAFF.chat))
