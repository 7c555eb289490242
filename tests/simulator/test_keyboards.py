import pytest

CONTACT = {"text": "Share my phone", "request_contact": True}
KEYS = {
    "keyboard": [
        ["Orders", {"text": "Help"}],
        [CONTACT, {"text": "Here", "request_location": True}],
    ]
}


def inline(*rows):
    return {"inline_keyboard": list(rows)}


async def show(api, markup, chat_id=5, **params):
    sent = await api.result(
        "sendMessage", chat_id=chat_id, text="Pick", reply_markup=markup, **params
    )
    return sent["message_id"]


async def test_keys_send_their_text_a_contact_or_a_location(telegram, api, chat):
    telegram.user(5, "Ann", phone_number="+4930123")
    await show(api, KEYS)
    await api.result("sendMessage", chat_id=5, text="The keys stay.")
    assert chat.keyboard == [["Orders", "Help"], ["Share my phone", "Here"]]
    for label in ("Ord", "phone", "Here"):
        assert await chat.press(label).answer() == ""
    text, contact, place = await api.updates()
    assert text["text"] == "Orders"
    assert contact["contact"] == {"phone_number": "+4930123", "first_name": "Ann", "user_id": 5}
    assert place["location"].keys() == {"latitude", "longitude"}
    assert "text" not in contact


async def test_a_keyboard_is_replaced_removed_or_deleted_with_its_message(api, chat):
    await show(api, KEYS)
    second = await show(api, {"keyboard": [["Back"]]})
    assert chat.keyboard == [["Back"]]
    await api.result("deleteMessage", chat_id=5, message_id=second)
    assert chat.keyboard == []
    await show(api, KEYS)
    await show(api, {"remove_keyboard": True})
    assert chat.keyboard == []
    with pytest.raises(LookupError, match="No button says 'Orders'"):
        chat.press("Orders")


@pytest.mark.parametrize("options", [{"privacy_mode": True}])
async def test_in_a_group_keys_reply_can_be_selective_and_ask_for_no_phone(telegram, api):
    group = telegram.group()
    assert "phone number can be requested in private chats only" in await api.error(
        "sendMessage", chat_id=group.id, text="Pick", reply_markup=KEYS
    )
    reply = {"message_id": group.send("Hello", user=7).id}
    await show(api, {"keyboard": [["Yes"]], "selective": True}, group.id, reply_parameters=reply)
    assert (group.keyboard_of(7), group.keyboard_of(8)) == ([["Yes"]], [])
    group.press("Yes", user=7)
    assert [message["text"] for message in await api.updates()] == ["Yes"]


async def test_an_exact_key_comes_before_a_newer_button_that_only_holds_the_label(api, chat):
    await show(api, KEYS)
    await show(api, inline([{"text": "More Orders", "callback_data": "more"}]))
    chat.press("Orders")
    chat.press("More")
    first, second = await api.result("getUpdates")
    assert (first["message"]["text"], second["callback_query"]["data"]) == ("Orders", "more")


async def test_reply_keyboards_and_edits_do_not_go_together(api, chat):
    plain, with_keys = await show(api, None), await show(api, KEYS)
    edit = {"chat_id": 5, "text": "New"}
    assert "can't be edited" in await api.error("editMessageText", message_id=with_keys, **edit)
    assert "inline keyboard expected" in await api.error(
        "editMessageText", message_id=plain, reply_markup=KEYS, **edit
    )


async def test_rows_and_url_buttons(api, chat):
    pages = [{"text": "Back", "callback_data": "1"}, {"text": "Next", "callback_data": "3"}]
    await show(api, inline(pages, [{"text": "Track", "url": "https://example.com/7"}]))
    [message] = chat.messages
    assert [[button.label for button in row] for row in message.rows] == [
        ["Back", "Next"],
        ["Track"],
    ]
    assert message.rows[1][0].url == "https://example.com/7"
    with pytest.raises(LookupError, match=r"opens https://example\.com/7"):
        chat.press("Track")
    bad = inline([{"text": "Track", "url": "http://localhost/7"}])
    assert "Wrong HTTP URL" in await api.error("sendMessage", chat_id=5, text="x", reply_markup=bad)
