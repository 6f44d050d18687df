"""The settings of checks and schedules."""

import os
from urllib.parse import urlsplit

from fp8matrix.core.errors import UsageError
from fp8matrix.core.settings import number

PUBLIC_URL = "FP8MATRIX_PUBLIC_URL"
NIGHTLY = "FP8MATRIX_NIGHTLY_CRON"
CATCH_UP = "FP8MATRIX_CATCH_UP_S"
GIT_TIMEOUT = "FP8MATRIX_GIT_TIMEOUT_S"
GIT_LIMIT = "FP8MATRIX_GIT_LIMIT_MB"


def public_url(default: str) -> str:
    text = os.environ.get(PUBLIC_URL) or default
    if not text.startswith(("http://", "https://")) or not urlsplit(text).hostname or " " in text:
        raise UsageError(f"{PUBLIC_URL} must be an address such as `https://fp8.example.org`, not `{text}`.")
    return text.rstrip("/")


def nightly() -> str | None:
    cron = os.environ.get(NIGHTLY) or "0 3 * * *"
    return None if cron == "off" else cron


def catch_up_s() -> float | None:
    return None if os.environ.get(CATCH_UP) == "off" else number(CATCH_UP, 600)


def git_timeout_s() -> float:
    return number(GIT_TIMEOUT, 600)


def git_limit_bytes() -> int:
    return int(number(GIT_LIMIT, 2000) * 1e6)


def first_retry_s() -> float:
    return number("FP8MATRIX_RETRY_S", 1)


def kept_days() -> float:
    return number("FP8MATRIX_DELIVERY_DAYS", 30)
