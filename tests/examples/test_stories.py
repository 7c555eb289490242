"""Each example that is a bot, taken through its story in the playground by a real browser."""

import re
import shutil

import pytest
from PIL import Image

from tests.kit import EXAMPLES
from tests.playground.browser import opened, started

STORIES = {}


def story_of(app):
    return lambda story: STORIES.setdefault(app, story)


def call(page, label):
    """Sends the call just as the page writes it out."""
    page.suggest(label)
    page.say("")


def save(page, file):
    """Adds a tool to the app, and waits until the bot runs with it."""
    file.write_text(f"{file.read_text()}\nbot.tool(lambda: 'Yes', name='is_reloaded')\n")
    page.see("#suggestions button", "is_reloaded")


def approve_in(page, chat, card):
    page.open_chat(chat)
    page.wait_for(card)
    page.speak_as("Cleo")
    page.press("Approve")


@story_of("telegram_gate.py")
def a_table_is_booked_once_across_a_reload(page, app):
    call(page, "free_tables")
    page.wait_for("21:00")
    call(page, "book_table")
    page.wait_for("Approve book_table?")
    save(page, app)
    page.press("Approve")
    page.wait_for("A table for 2 at 19:30 is booked for Ada.")
    page.say("Thanks")
    page.wait_for("scripted stand-in")
    assert not page.count("#messages .keys button")


@story_of("support_bot.py")
def staff_approve_a_refund_while_the_customer_goes_on_writing(page, app):
    call(page, "refund")
    page.wait_for("I have asked for approval")
    page.say("Hello?")
    page.wait_for("refund still waits for approval")
    approve_in(page, "Staff", "Refund 1.50 EUR")
    page.open_chat("Ada")
    page.wait_for("1.50 EUR for order A-1 are on their way back.")
    call(page, "list_orders")
    page.wait_for("28.5")


@story_of("ops_bot.py")
def a_restart_needs_the_group_and_a_second_admin(page, app):
    call(page, "restart")
    page.wait_for("Ask for that in the team's group.")
    page.open_chat("Team")
    page.speak_as("Ada")
    call(page, "restart")
    page.wait_for("Approve restart?")
    call(page, "status")
    page.wait_for("stuck")
    page.speak_as("Ada")
    page.press("Approve")
    page.wait_for_notice("not for you")
    approve_in(page, "Team", "Approve restart?")
    page.wait_for("worker is running again.")


@story_of("long_job.py")
def a_job_goes_on_after_a_reload(page, app):
    page.say("/report")
    page.press("2026")
    page.wait_for("Adding up month")
    save(page, app)
    page.wait_for("Sales in 2026: 36,500 €")


@story_of("triage.py")
def specialists_work_alone_together_and_in_turn(page, app):
    call(page, "track_parcel")
    page.wait_for("Parcel 1 arrives on Friday.")
    call(page, "Two at once")
    assert "Invoice 1 is paid" in page.wait_for("shipping: track_parcel returned")
    page.say('find_invoice {"number": 7}\nthen track_parcel {"number": 7}')
    assert page.wait_for("Parcel 7 arrives").count("Invoice 7 is paid") == 1
    page.suggest("Fail the evaluator")
    page.wait_for("this is the rewrite")


@story_of("ci_watch.py")
def a_failed_build_is_rerun_once_an_admin_agrees(page, app):
    page.say("/fail")
    page.wait_for("Run 41 has failed.")
    approve_in(page, "Staff", "Approve rerun?")
    page.wait_for("Run 41 was started again, and passed.")


@story_of("shop/bot.py")
def a_customer_uses_all_of_the_shop(page, app):
    page.say("How long does delivery take?")
    assert "two to four working days" in page.wait_for("[1] delivery.md")

    page.say("/start")
    page.press("Share my number")
    page.wait_for("Your account is linked.")
    save(page, app)
    page.say("/orders")
    page.wait_for("№4 Mixer")
    page.press("→")
    assert "Mixer" not in page.wait_for("№1 Kettle")

    [refund] = re.findall(r"`(refund \{.*\})`", app.with_name("README.md").read_text())
    page.say(refund)
    approve_in(page, "Staff", "Euros: 60")
    page.open_chat("Ada")
    page.wait_for("60 EUR are on their way back.")

    page.say("/plus")
    page.press("Pay")
    page.wait_for("You have Plus.")

    page.say("/return")
    page.press("Mixer")
    page.wait_for("What is wrong with it?")
    page.say("It smokes")
    page.wait_for("Please send a photo")
    Image.new("RGB", (80, 60)).save(photo := app.with_name("mixer.jpg"))
    page.attach(photo)
    approve_in(page, "Staff", "Euros: 129")
    page.open_chat("Ada")
    page.wait_for("Your money is on its way back.")

    page.say("/human")
    page.open_chat("Staff")
    page.reply("Wants a person", "A new one leaves on Monday.")
    page.reply("Wants a person", "/done")
    page.open_chat("Ada")
    page.wait_for("A new one leaves on Monday.")
    page.wait_for("I am answering again")

    page.speak_in("German")
    page.say("/start")
    page.wait_for("Willkommen!")
    page.say("Wie lange dauert die Lieferung?")
    assert "Quellen:" in page.wait_for("[1] lieferung.md")


@pytest.fixture(scope="module")
def chromium():
    with started() as browser:
        yield browser


@pytest.mark.e2e
@pytest.mark.parametrize("name", STORIES)
def test_the_story(chromium, tmp_path, name):
    app = shutil.copytree(EXAMPLES, tmp_path / "examples") / name
    with opened(chromium, app.parent, app.name) as page:
        STORIES[name](page, app)
        page.picture(f"story-{name.replace('/', '-')}")


def test_each_bot_has_a_story_and_no_model_of_its_own():
    sources = {path.relative_to(EXAMPLES): path.read_text() for path in EXAMPLES.rglob("*.py")}
    bots = {path: source for path, source in sources.items() if re.search(r"\bBot\(", source)}
    assert {path.parts[0] for path in bots} == {name.partition("/")[0] for name in STORIES}
    assert not [path for path, source in bots.items() if "FakeModel" in source]


def test_the_readme_lists_each_example():
    listed = re.findall(r"^\| \[.*?\]\((.*?)\)", (EXAMPLES / "README.md").read_text(), re.MULTILINE)
    assert {*listed} == {path.relative_to(EXAMPLES).parts[0] for path in EXAMPLES.rglob("*.py")}
