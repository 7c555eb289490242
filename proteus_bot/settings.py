"""The environment, validated. Each field is named as its variable is, less any `PROTEUS_`."""

import hashlib
import hmac
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    Json,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from yarl import URL

from proteus_bot.envfile import read_env_file
from proteus_bot.errors import ConfigError, misspelling_of
from proteus_bot.languages import TAG
from proteus_bot.logs import get_logger
from proteus_bot.redaction import keep_secret

log = get_logger(__name__)

_OWN_PREFIXES = ("telegram_", "llm_", "redis_", "webhook_")
_OPEN_BOT_CAPS = {
    "user_daily_tokens": 500_000,
    "daily_tokens": 50_000_000,
    "user_turns_per_minute": 20,
}


def variable_of(field: str) -> str:
    return field.upper() if field.startswith(_OWN_PREFIXES) else f"PROTEUS_{field.upper()}"


def _matching(pattern: str, remedy: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(remedy)
        return value

    return AfterValidator(check)


def _secret(value: str) -> str:
    keep_secret(value)
    return value


def _http_url(value: str) -> str:
    url = URL(value)
    if url.scheme not in ("http", "https") or not url.host or re.search(r"\s", value):
        raise ValueError("write a whole address, beginning with http:// or https://")
    return value


def _expanded(path: Path) -> Path:
    try:
        return path.expanduser()
    except RuntimeError:
        raise ValueError(f"{path.parts[0]} is nobody's home folder. Write ~/FOLDER") from None


def _ids(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    words = re.findall(r"[^\s,;\[\]\"']+", value)
    if wrong := [word for word in words if not re.fullmatch(r"-?\d+", word)]:
        raise ValueError(f"{wrong[0]!r} is no numeric id. The bot tells a stranger theirs")
    return words


def _lower(value: Any) -> Any:
    return value.lower() if isinstance(value, str) else value


Secret = Annotated[
    str, _matching(r"[!-~]+", "copy it again, with no spaces"), AfterValidator(_secret)
]
Url = Annotated[str, AfterValidator(_http_url)]
Ids = Annotated[frozenset[int], BeforeValidator(_ids)]
Wire = Annotated[Literal["compat", "anthropic", "responses", "ollama"], BeforeValidator(_lower)]
Cap = Annotated[
    NonNegativeInt | None, BeforeValidator(lambda v: None if _lower(v) == "none" else v)
]
_TOKEN = _matching(r"\d+:[\w-]+", "copy the whole token from @BotFather, such as 123456:ABC-def")
_WEBHOOK_SECRET = _matching(r"[A-Za-z0-9_-]{1,256}", "use up to 256 of A-Z, a-z, 0-9, _ and -")


class Settings(BaseModel):
    model_config = ConfigDict(
        alias_generator=variable_of,
        validate_by_name=True,
        extra="forbid",
        str_strip_whitespace=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    telegram_bot_token: Annotated[Secret, _TOKEN] | None = None
    telegram_api_url: Url | None = None
    telegram_proxy: (
        Annotated[
            str,
            _matching(
                r"(https?|socks[45]h?)://\S+", "write http://HOST:PORT or socks5://HOST:PORT"
            ),
        ]
        | None
    ) = None
    webhook_url: Url | None = None
    webhook_secret: Annotated[Secret, _WEBHOOK_SECRET] | None = None
    take_over: bool = False
    streaming: Annotated[Literal["drafts", "edits", "off"], BeforeValidator(_lower)] = "drafts"
    send_rate: NonNegativeFloat = 30

    llm_provider: Wire = "compat"
    llm_base_url: Url | None = None
    llm_api_key: Secret | None = None
    llm_model: str | None = None
    llm_max_tokens: PositiveInt | None = None
    llm_extra_headers: Json[dict[str, str]] | None = None
    llm_extra_body: Json[dict[str, Any]] | None = None
    llm_fallback_provider: Wire = "compat"
    llm_fallback_base_url: Url | None = None
    llm_fallback_api_key: Secret | None = None
    llm_fallback_model: str | None = None
    llm_transcribe_base_url: Url | None = None
    llm_transcribe_api_key: Secret | None = None
    llm_transcribe_model: str | None = None
    llm_embed_base_url: Url | None = None
    llm_embed_api_key: Secret | None = None
    llm_embed_model: str | None = None
    llm_price_input: NonNegativeFloat | None = None
    llm_price_output: NonNegativeFloat | None = None
    llm_price_cache_read: NonNegativeFloat | None = None
    llm_price_cache_write: NonNegativeFloat | None = None
    context_tokens: Annotated[int, Field(ge=256)] = 32_000

    redis_url: str | None = None
    data_dir: Annotated[Path, AfterValidator(_expanded)] = Path("data")
    name: Annotated[str, _matching(r"[\w-]{1,64}", "use letters, digits, _ and -")] | None = None
    lease_seconds: Annotated[float, Field(ge=0.5)] = 15
    max_concurrency: PositiveInt = 256
    shutdown_seconds: NonNegativeFloat = 8

    allowed_users: Annotated[
        frozenset[int] | Literal["*"],
        BeforeValidator(lambda v: "*" if str(v).strip() == "*" else _ids(v)),
    ] = frozenset()
    owners: Ids = frozenset()
    user_daily_tokens: Cap = None
    user_turns_per_minute: Cap = None
    daily_tokens: Cap = None
    user_daily_cost: NonNegativeFloat | None = None
    daily_cost: NonNegativeFloat | None = None
    user_mailbox: Annotated[int, Field(ge=1, le=400)] = 100
    approval_hours: Annotated[float, Field(gt=0, le=168)] = 24
    retention_days: PositiveFloat | None = None
    audit_days: PositiveFloat = 90
    goal_days: PositiveFloat = 30
    flow_days: PositiveFloat = 90
    shelf_days: PositiveFloat = 90
    shelf_megabytes: PositiveFloat = 16
    language: Annotated[str, _matching(TAG, "write a language's code, such as de or pt-br")] = "en"
    user_reminders: Annotated[int, Field(ge=1, le=1000)] = 50

    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8080
    api_token: Secret | None = None
    events_secret: Secret | None = None
    log_level: Annotated[Literal["debug", "info", "warning", "error"], BeforeValidator(_lower)] = (
        "info"
    )
    log_format: Annotated[Literal["text", "json"], BeforeValidator(_lower)] = "text"
    trace_content: bool = False

    def __repr_args__(self) -> list[tuple[str, Any]]:
        return []  # keys, and addresses with passwords in them, are everywhere here

    @classmethod
    def load(cls, variables: Mapping[str, str] | None = None) -> Self:
        """From `variables`, or else from the environment over `./.env`. Empty means unset."""
        if variables is None:
            saved = {name.upper(): value for name, value in read_env_file().items()}
            variables = saved | {k: v for k, v in os.environ.items() if v.strip()}
        known = [variable_of(field) for field in cls.model_fields]
        for name in variables.keys() - known:
            if name.lower().startswith(("proteus_", *_OWN_PREFIXES)) and (
                meant := misspelling_of(name, known, 0.85)
            ):
                log.warning("%s is no setting, and is ignored. Did you mean %s?", name, meant)
        try:
            return cls.model_validate(
                {k: v.strip() for k, v in variables.items() if k in known and v.strip()}
            )
        except ValidationError as error:
            first = error.errors()[0]
            where = f"{first['loc'][0]}: " if first["loc"] else ""
            raise ConfigError(f"{where}{first['msg'].removeprefix('Value error, ')}.") from None

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        if (self.webhook_url or "").startswith("http://") and not self.telegram_api_url:
            raise ValueError("WEBHOOK_URL: Telegram posts only to https:// addresses")
        if (self.llm_price_input is None) != (self.llm_price_output is None):
            raise ValueError("Set both LLM_PRICE_INPUT and LLM_PRICE_OUTPUT, or neither")
        if self.llm_price_input is None and (self.daily_cost, self.user_daily_cost) != (None, None):
            raise ValueError("A cap in money needs LLM_PRICE_INPUT and LLM_PRICE_OUTPUT")
        if self.allowed_users == "*":
            for cap in _OPEN_BOT_CAPS.keys() - self.model_fields_set:
                setattr(self, cap, _OPEN_BOT_CAPS[cap])
        return self

    @property
    def namespace(self) -> str:
        """Keeps bots that share a Redis or a folder apart."""
        return self.name or (self.telegram_bot_token or "local").partition(":")[0]

    @property
    def webhook_token(self) -> str:
        key = (self.telegram_bot_token or "").encode()
        return self.webhook_secret or hmac.new(key, b"webhook", hashlib.sha256).hexdigest()

    def needs_port(self, receives: bool) -> bool:
        """A bot that does not receive leaves the webhook to its host program."""
        asked = (receives and self.webhook_url) or self.api_token or self.events_secret
        return bool(asked) or "port" in self.model_fields_set
