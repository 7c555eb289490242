import pytest


def item(kind, **fields):
    return {"type": kind, "media": "https://example.com/file", **fields}


async def test_people_send_contacts_places_and_videos_in_their_language(telegram, api, chat):
    telegram.private(5, language_code="de")
    chat.send_contact("+49301")
    chat.send_contact("+49302", of=6)
    chat.send_contact("+49303", of="Plumber")
    chat.send_location(1.5, 2.5)
    chat.send_video(b"film", "Look", duration=9)
    *contacts, place, video = await api.updates()
    assert [message["contact"].get("user_id") for message in contacts] == [5, 6, None]
    assert place["location"] == {"latitude": 1.5, "longitude": 2.5}
    assert (video["caption"], video["video"]["duration"], video["video"]["width"]) == (
        "Look",
        9,
        1280,
    )
    assert (video["from"]["first_name"], video["from"]["language_code"]) == ("Ann", "de")


@pytest.mark.parametrize("options", [{"flood_limits": True}])
async def test_an_album_is_sent_whole_or_not_at_all(api, chat):
    for media, reason in [
        ([], "no messages"),
        ([item("photo")] * 11, "too many"),
        ([item("photo"), item("document")], "can't be mixed"),
        ([item("photo"), item("photo", media="attach://lost")], "no photo"),
    ]:
        assert reason in await api.error("sendMediaGroup", chat_id=5, media=media)
    assert chat.messages == []
    media = [item("video", caption="Ours"), *[item("photo")] * 9]
    sent = await api.result("sendMediaGroup", chat_id=5, media=media)
    assert len({message["media_group_id"] for message in sent}) == 1
    assert [(m.file.kind, m.text) for m in chat.messages] == [
        ("video", "Ours"),
        *[("photo", "")] * 9,
    ]


async def test_only_text_is_edited_as_text_and_only_a_file_has_a_caption(api, chat):
    await api.result("sendLocation", chat_id=5, latitude=1, longitude=2)
    await api.result("sendDice", chat_id=5)
    await api.result("sendContact", chat_id=5, phone_number="+49301", first_name="Shop")
    await api.result("sendVideo", chat_id=5, video="https://example.com/film", caption="Old")
    place, dice, _, video = chat.messages
    assert (place.fields["location"]["longitude"], dice.fields["dice"]["value"]) == (2, 6)
    for message in chat.messages:
        assert "no text" in await api.error(
            "editMessageText", chat_id=5, message_id=message.id, text="x"
        )
    edit = {"chat_id": 5, "caption": "New"}
    assert "no caption" in await api.error("editMessageCaption", message_id=place.id, **edit)
    await api.result("editMessageCaption", message_id=video.id, **edit)
    assert video.text == "New"


async def test_reactions_and_pins(telegram, api, chat):
    message = chat.send("Thanks")
    target, like = {"chat_id": 5, "message_id": message.id}, {"type": "emoji", "emoji": "👍"}
    await api.result("setMessageReaction", reaction=[like], **target)
    await api.result("pinChatMessage", **target)
    assert (message.reaction, message.pinned) == ("👍", True)
    assert telegram.calls_to("pinChatMessage")[0].params == target
    await api.result("setMessageReaction", **target)
    await api.result("unpinChatMessage", chat_id=5)
    assert (message.reaction, message.pinned) == (None, False)
    assert "to pin not found" in await api.error("pinChatMessage", chat_id=5, message_id=99)
    group = telegram.group()
    target = {"chat_id": group.id, "message_id": group.send("/rules@proteus_test_bot").id}
    assert "not enough rights" in await api.error("pinChatMessage", **target)
