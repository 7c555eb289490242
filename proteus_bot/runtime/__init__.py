"""Runs sessions: conversations, approvals, the outbox, and what they share. No channel."""
