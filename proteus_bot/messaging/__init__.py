"""What lies between channels and conversations: the inbox, the outbox, access and a chat's data."""
