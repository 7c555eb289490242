"""The playground: a chat page on the Bot API simulator, with the real bot behind it.

    browser ── server ── scene ── simulator ◀── long poll ── guest (the bot)
                           ▲                                   ▲
                           └─────────── supervisor ── starts ──┘

The bot has a process of its own, so that a reload is a real restart and a broken app cannot take
the page down. It reports to the scene through a few extra Bot API methods: `reporter` sends them,
and `activity` makes the panel's entries of them. `actions` has all that the page can do.
"""
