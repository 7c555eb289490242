"""Who is in the playground from the start."""

from proteus_bot.testing.telegram import User

OWNER = User(1001, "Ada", "ada", "en")
MEMBER = User(1002, "Bob", "bob", "en")
ADMIN = User(1003, "Cleo", "cleo", "en")  # so that a group has an admin besides the asker
BOT_USERNAME = "playground_bot"
