"""Log lines that carry the session and the run, and never a credential."""

import json
import logging
from contextvars import ContextVar

from proteus_bot.redaction import redact

session_id: ContextVar[str] = ContextVar("session_id", default="")
run_id: ContextVar[str] = ContextVar("run_id", default="")


def _ids() -> dict[str, str]:
    ids = {"session": session_id.get(), "run": run_id.get()}
    return {name: value for name, value in ids.items() if value}


class TerminalFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802
        ids = "".join(f" {name}={value}" for name, value in _ids().items())
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname:<7} {record.message}{ids}"

    def format(self, record: logging.LogRecord) -> str:
        return redact(super().format(record))


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": self.formatTime(record, "%Y-%m-%dT%H:%M:%S%z"),
            "level": record.levelname,
            "logger": record.name,
            "message": redact(record.getMessage()),
            **_ids(),
        }
        if record.exc_info:
            line["error"] = redact(self.formatException(record.exc_info))
        return json.dumps(line)


def configure(level: str, as_json: bool = False) -> None:
    """Does nothing to a program that has set up logging itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else TerminalFormatter())
    if not logging.getLogger().handlers:
        logging.basicConfig(handlers=[handler])
        logging.getLogger("proteus_bot").setLevel(level)
