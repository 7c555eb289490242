"""What a week of chats costs on a host that bills as Anthropic does."""
