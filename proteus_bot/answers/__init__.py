"""Reads what a person answers to a question, as the type that was asked for. It does no I/O."""

from proteus_bot.answers.forms import fill
from proteus_bot.answers.kinds import is_form, question_for, takes_any_text
from proteus_bot.answers.question import Question
from proteus_bot.answers.reader import Ambiguous, Invalid, Reader

__all__ = [
    "Ambiguous",
    "Invalid",
    "Question",
    "Reader",
    "fill",
    "is_form",
    "question_for",
    "takes_any_text",
]
