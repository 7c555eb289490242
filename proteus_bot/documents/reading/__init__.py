"""Bytes to text or to a picture."""
