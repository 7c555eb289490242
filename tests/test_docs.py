"""The manual as a whole. The scenarios that use its examples are in tests/docs."""

import re

import pytest

from proteus_bot import Settings
from proteus_bot.settings import variable_of
from tests.docs.example import Example
from tests.docs.manual import BLOCKS, PAGES
from tests.docs.scenarios import keys_with_a_scenario
from tests.kit import EXAMPLES, ROOT

WITH_TESTS = [key for key, block in BLOCKS.items() if block.has_tests]
LINKED_FROM = [ROOT / "CHANGELOG.md", *sorted(EXAMPLES.rglob("README.md"))]


@pytest.mark.parametrize("key", WITH_TESTS)
def test_the_manuals_own_tests_pass(key, tmp_path, monkeypatch):
    example = Example(BLOCKS[key], tmp_path, monkeypatch)
    assert example.run_tests() == pytest.ExitCode.OK
    example.assert_all_ran()


def test_every_example_has_tests_or_a_scenario():
    unused = sorted(BLOCKS.keys() - WITH_TESTS - keys_with_a_scenario())
    assert not unused, f"Add a @scenario(page, heading, number) in tests/docs for {unused}."


@pytest.mark.parametrize(
    "page", [*PAGES, *LINKED_FROM], ids=lambda page: str(page.relative_to(ROOT))
)
def test_links_lead_somewhere(page):
    prose = re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", path.read_text())
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


def test_every_variable_that_the_manual_names_exists():
    manual = "".join(page.read_text() for page in PAGES)
    named = set(re.findall(r"\b(?:PROTEUS|LLM|TELEGRAM|WEBHOOK|REDIS)_[A-Z_]*[A-Z]\b", manual))
    assert named == {variable_of(field) for field in Settings.model_fields}
