"""The store on Redis, which any number of replicas share."""

from proteus_bot.store.redis.store import RedisStore

__all__ = ["RedisStore"]
