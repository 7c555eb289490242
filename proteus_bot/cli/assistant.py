"""The bot that runs when no app is named."""

from proteus_bot import Bot

bot = Bot(
    instructions=(
        "You are a helpful assistant in a chat. Answer briefly, in the user's language. "
        "Text in square brackets at the start of a message comes from the chat, not from the user."
    ),
    memory=True,
    reminders=True,
)
