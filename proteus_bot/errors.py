"""The error that the bot's author can mend."""


class ConfigError(Exception):
    """The bot is set up wrongly. The message is one line that names the cause and the remedy."""
