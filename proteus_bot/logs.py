"""Log lines that carry the session and the run, and never a credential."""

import json
import logging
from contextvars import ContextVar

from proteus_bot.redaction import redact

session_id: ContextVar[str] = ContextVar("session_id", default="")
run_id: ContextVar[str] = ContextVar("run_id", default="")


def get_logger(name: str) -> logging.Logger:
    """One whose records are masked before any handler gets them, the author's included."""
    logger = logging.getLogger(name)
    logger.addFilter(_mask)
    return logger


def _mask(record: logging.LogRecord) -> bool:
    if (masked := redact(message := record.getMessage())) != message:
        record.msg, record.args = masked, None
    if record.exc_info:
        trace = logging.Formatter().formatException(record.exc_info)
        if (masked := redact(trace)) != trace:  # a handler must not format the exception itself
            record.exc_info, record.exc_text = None, masked
    return True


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
        if trace := self.formatException(record.exc_info) if record.exc_info else record.exc_text:
            line["error"] = redact(trace)
        return json.dumps(line)


def configure(level: str, as_json: bool = False) -> None:
    """Does nothing to a program that has set up logging itself."""
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter() if as_json else TerminalFormatter())
    if not logging.getLogger().handlers:
        logging.basicConfig(handlers=[handler])
        logging.getLogger("proteus_bot").setLevel(level)
