"""What people are shown of a tool, in their language."""

from dataclasses import dataclass

from proteus_bot.agent import Tool
from proteus_bot.agent.runnable import Runnable
from proteus_bot.chat import User
from proteus_bot.languages import Languages


@dataclass(frozen=True)
class ToolNames:
    agent: Runnable
    languages: Languages
    is_open: bool
    """Anyone may use the bot, so the names of its functions stay out of the status line."""

    def title(self, reader: User, name: str) -> str:
        tool = self._find(name)
        return self.languages.pick(tool.title if tool else "", reader.language) or name

    def status(self, reader: User, name: str) -> str:
        tool, texts = self._find(name), self.languages.of(reader)
        if tool and (status := self.languages.pick(tool.status, reader.language)):
            return f"{status.rstrip('.…')}…"
        if self.is_open and not (tool and tool.title):
            return texts.working
        return texts.running_tool.format(tool=self.title(reader, name))

    def _find(self, name: str) -> Tool | None:
        return next((tool for tool in self.agent.tools if tool.name == name), None)
