async def test_an_admin_makes_closes_and_deletes_a_topic(telegram, api):
    plain, forum = telegram.group(), telegram.group(forum=True)
    assert "not a forum" in await api.error("createForumTopic", chat_id=plain.id, name="Ann")
    assert "not enough rights" in await api.error("createForumTopic", chat_id=forum.id, name="Ann")
    forum.admins.add(telegram.bot.id)
    made = await api.result("createForumTopic", chat_id=forum.id, name="Ann")
    where = {"chat_id": forum.id, "message_thread_id": made["message_thread_id"]}
    [topic] = forum.topics
    assert (topic.name, topic.thread_id, topic.texts) == ("Ann", made["message_thread_id"], [])
    assert "TOPIC_NOT_MODIFIED" in await api.error("reopenForumTopic", **where)
    await api.result("closeForumTopic", **where)
    await api.result("sendMessage", text="An admin may", **where)
    forum.admins.clear()
    assert "TOPIC_CLOSED" in await api.error("sendMessage", text="Nobody else", **where)
    forum.admins.add(telegram.bot.id)
    await api.result("deleteForumTopic", **where)
    assert "TOPIC_ID_INVALID" in await api.error("closeForumTopic", **where)
    assert forum.topics == []


async def test_a_copy_has_the_content_and_not_the_sender(telegram, api, chat):
    group, photo = telegram.group(), chat.send_photo(b"photo", "Mine")
    copy = {"chat_id": group.id, "from_chat_id": chat.id, "message_id": photo.id}
    assert await api.result("copyMessage", **copy) == {"message_id": 1}
    await api.result("copyMessage", caption="Theirs", **copy)
    assert [(m.file.data, m.text) for m in group.messages] == [
        (b"photo", "Mine"),
        (b"photo", "Theirs"),
    ]
    chat.delete(photo)
    assert "message to copy not found" in await api.error("copyMessage", **copy)
