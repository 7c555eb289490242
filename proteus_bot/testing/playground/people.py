"""Who is in the playground."""

from proteus_bot.testing.telegram import User

OWNER = User(1001, "Ada", "ada", "en")
MEMBER = User(1002, "Bob", "bob", "en")
BOT_USERNAME = "playground_bot"
