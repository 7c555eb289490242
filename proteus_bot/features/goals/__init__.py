"""The bot acting on its own: events, the world model, attention and goals.

`feature.py` declares them. An event goes through `intake.py`, and a goal through `service.py`.
"""
