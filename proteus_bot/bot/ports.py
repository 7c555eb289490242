"""Whether a starting bot opens a port of its own, when its program has not said."""

import inspect

from proteus_bot.settings import Settings


def needs_own_port(settings: Settings, receives: bool) -> bool:
    """The webhook is no reason for one where the host program serves it."""
    if settings.webhook_url and (not receives or _is_in_asgi_lifespan()):
        settings = settings.model_copy(update={"webhook_url": None})
    return settings.needs_http


def _is_in_asgi_lifespan() -> bool:
    """`async with bot:` takes no arguments, and a plain script relies on it to serve the webhook.

    So the callers are all that tells the two apart: ASGI calls an app with a `scope` of this type.
    """
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if "scope" in frame.f_code.co_varnames:
            scope = frame.f_locals.get("scope")
            if isinstance(scope, dict) and scope.get("type") == "lifespan":
                return True
    return False
