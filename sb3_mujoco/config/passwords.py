"""Keeping the passwords in database addresses out of files and messages."""

import re
import sys

#: What comes before the password in `scheme://user:password@host`, and the password.
PASSWORD = re.compile(r"(://[^:/@\s]*:)((?:(?![?&]password=).)*)(?=@)")


def without_passwords(text: str) -> str:
    return re.sub(r"(?i)(password=)[^&]*", r"\1***", PASSWORD.sub(r"\1***", text))


def shareable_argv() -> list[str]:
    """The command that the user typed, fit for logs and for other programs."""
    return list(map(without_passwords, sys.argv))
