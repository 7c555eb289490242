async def publish(api, description, **params):
    commands = [{"command": "go", "description": description}]
    await api.result("setMyCommands", commands=commands, **params)


async def test_a_person_sees_the_menu_of_their_language_or_the_default(telegram, api):
    brazilian = telegram.private(1, language_code="pt-br")
    finn = telegram.private(2, language_code="fi")
    await publish(api, "Go")
    await publish(api, "Ir", language_code="pt")
    assert (brazilian.menu(), finn.menu()) == ({"go": "Ir"}, {"go": "Go"})
    assert telegram.commands == {"go": "Go"}
    assert await api.result("getMyCommands", language_code="fi") == []
    await api.result("deleteMyCommands", language_code="pt")
    assert brazilian.menu() == {"go": "Go"}
    assert "invalid language code" in await api.error("deleteMyCommands", language_code="pt-br")


async def test_a_narrower_scope_comes_before_a_language(telegram, api):
    german = telegram.private(1, language_code="de")
    group = telegram.group(admins=[2])
    await publish(api, "Los", language_code="de")
    await publish(api, "Private", scope={"type": "all_private_chats"})
    await publish(api, "Admins", scope={"chat_id": group.id, "type": "chat_administrators"})
    await publish(api, "Mine", scope={"type": "chat_member", "chat_id": group.id, "user_id": 3})
    assert german.menu() == {"go": "Private"}
    assert [group.menu(user).get("go") for user in (1, 2, 3, 4)] == ["Los", "Admins", "Mine", None]
    assert telegram.commands == {}
