import re

import pytest

from proteus_bot import ConfigError, Settings
from proteus_bot.settings import variable_of
from tests.kit import ROOT

VARIABLES = {variable_of(field) for field in Settings.model_fields}
TOKEN = "123456:SECRET-part_of-the-token"
CLEAN = f"TELEGRAM_BOT_TOKEN={TOKEN}\nLLM_MODEL=модель\nPROTEUS_ALLOWED_USERS=1,2\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def load(content):
        data = content if isinstance(content, bytes) else content.encode()
        (tmp_path / ".env").write_bytes(data)
        return Settings.load()

    return load


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode("utf-16"),
        CLEAN.rstrip(),
        re.sub(r"=(.*)", r'="\1"', CLEAN),
        re.sub(r"=(.*)", r"='\1'", CLEAN),
        re.sub(r"(?m)^(?=\w)", "export ", CLEAN),
        CLEAN.replace("=", " = ").replace("\n", "  \n\n"),
        CLEAN.replace("1,2", "1, 2,"),
        CLEAN.replace("1,2", "[1, 2]"),
        CLEAN.replace("\n", "  # a comment\n"),
        CLEAN + "REDIS_URL=\nPROTEUS_PORT=''\nLLM_API_KEY=   # none needed\n",
    ],
)
def test_an_env_file_reads_the_same_however_it_was_saved(load, saved):
    assert load(saved).model_dump() == load(CLEAN).model_dump()
    assert load(saved).allowed_users == {1, 2}


def test_the_environment_wins_unless_it_is_empty(load, monkeypatch):
    monkeypatch.setenv("LLM_MODEL", "other")
    monkeypatch.setenv("PROTEUS_ALLOWED_USERS", "")
    settings = load(CLEAN)
    assert (settings.llm_model, settings.allowed_users) == ("other", {1, 2})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('A=1\n\nREDIS_URL="redis://x\n', "line 3"),
        ("REDIS_URL: redis://x\n", "line 1"),
        ("LLM_MODEL=é".encode("cp1252"), "UTF-8"),
        ("TELEGRAM_BOT_TOKEN=SECRET", "TELEGRAM_BOT_TOKEN: copy the whole token"),
        ("LLM_API_KEY=SECRET key", "LLM_API_KEY: copy it again"),
        ("LLM_BASE_URL=localhost:8000", "LLM_BASE_URL: write a whole address"),
        ("LLM_PROVIDER=openai", "LLM_PROVIDER: Input should be 'compat'"),
        ("LLM_EXTRA_HEADERS={SECRET", "LLM_EXTRA_HEADERS: Invalid JSON"),
        ("PROTEUS_ALLOWED_USERS=1,@ann", "PROTEUS_ALLOWED_USERS: '@ann' is no numeric id"),
        ("PROTEUS_PORT=http", "PROTEUS_PORT: Input should be a valid integer"),
        ("PROTEUS_DAILY_TOKENS=-1", "PROTEUS_DAILY_TOKENS: Input should be greater"),
        ("PROTEUS_DAILY_COST=5", "needs LLM_PRICE_INPUT"),
        ("WEBHOOK_URL=http://example.com/hook", "only to https://"),
    ],
)
def test_a_bad_setting_is_named_in_one_line_without_its_secret(load, content, message):
    with pytest.raises(ConfigError, match=re.escape(message)) as caught:
        load(content)
    assert "\n" not in str(caught.value)
    assert "SECRET" not in str(caught.value)


def test_a_misspelt_setting_is_pointed_out(load, caplog):
    load("PROTEUS_DAILY_TOKEN=5")
    assert "Did you mean PROTEUS_DAILY_TOKENS?" in caplog.text


@pytest.mark.parametrize(
    ("content", "caps"),
    [
        ("", (None, None)),
        ("PROTEUS_ALLOWED_USERS=*", (500_000, 20)),
        ("PROTEUS_ALLOWED_USERS=*\nPROTEUS_USER_DAILY_TOKENS=none", (None, 20)),
        ("PROTEUS_ALLOWED_USERS=*\nPROTEUS_USER_TURNS_PER_MINUTE=0", (500_000, 0)),
    ],
)
def test_an_open_bot_has_caps_unless_they_are_lifted(load, content, caps):
    settings = load(content)
    assert (settings.user_daily_tokens, settings.user_turns_per_minute) == caps


def test_printing_the_settings_shows_no_secret(load):
    settings = load(CLEAN + "LLM_API_KEY=SECRET-key\nREDIS_URL=redis://:SECRET@host")
    assert "SECRET" not in f"{settings} {settings!r}"


def test_the_example_file_names_every_setting_and_is_valid_when_uncommented(load):
    example = re.sub(r"(?m)^# (?=[A-Z_]+=)", "", (ROOT / ".env.example").read_text())
    assert set(re.findall(r"(?m)^([A-Z_]+)=", example)) == VARIABLES
    assert load(example).daily_cost == 50


def test_the_manual_lists_every_setting():
    rows = re.findall(r"(?m)^\| (`.*?) \|", (ROOT / "docs/settings.md").read_text())
    assert set(re.findall(r"`([A-Z_]+)`", " ".join(rows))) == VARIABLES
