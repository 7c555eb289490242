"""One session for each chat and topic: its history and turns, its erasure and its move."""
