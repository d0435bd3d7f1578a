"""Spellings of numbers that mean different things in different countries."""

import re


def has_dotted_thousands(text: str) -> bool:
    """`20.000` is twenty, or twenty thousand in much of the world."""
    return bool(re.fullmatch(r"[1-9]\d{0,2}\.000", text))
