"""Keeping the passwords in database addresses out of files and messages."""

import re


def without_passwords(text: str) -> str:
    text = re.sub(r"(://[^:/\s]*:).*@", r"\1***@", text)
    return re.sub(r"(?i)(password=)[^&]*", r"\1***", text)
