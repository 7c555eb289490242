"""Invoices, a person's way through the checkout, and the bot's Stars."""
