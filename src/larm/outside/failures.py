"""What an exception from someone else's client says about trying again."""

import re
import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

_BUSY_STATUSES = 429, 502, 503, 529
_BUSY_WORDS = re.compile(
    r"rate.?limit|too.?many.?requests|throttl|overloaded|resource.?exhausted|service.?unavailable"
    r"|connect(ion)?.?(error|refused|reset)|(http|status|code|error)\W{0,3}(429|503)\b",
    re.IGNORECASE,
)
_BUGS = ArithmeticError, AttributeError, LookupError, NameError, TypeError, ValueError


def is_busy(error: BaseException) -> bool:
    """Whether the service turned the call away, whatever the text. That costs nothing."""
    if retry_after(error) is not None:
        return True
    if status := _status(error):
        return status in _BUSY_STATUSES
    is_named = _BUSY_WORDS.search(f"{type(error).__name__}: {error!s:.200}")
    return isinstance(error, ConnectionError) or bool(is_named)


def attempts_for(error: BaseException) -> int:
    """How often a text is worth sending, if the error may be its own fault."""
    if (status := _status(error)) and status < 500 and status not in (408, 409):
        return 1
    return 2 if isinstance(error, _BUGS) else 5


def retry_after(error: BaseException) -> float | None:
    """The seconds that the service asks for. The header holds those, or a date."""
    headers = {str(name).lower(): own for name, own in dict(_field(error, "headers") or {}).items()}
    stated = headers.get("retry-after", _field(error, "retry_after"))
    with suppress(KeyError, TypeError, ValueError):
        return float(headers["retry-after-ms"]) / 1000
    with suppress(TypeError, ValueError):
        return float(stated)
    with suppress(TypeError, ValueError):
        return parsedate_to_datetime(str(stated)).timestamp() - time.time()
    return None


def _status(error: BaseException) -> int | None:
    status = _field(error, "status_code") or _field(error, "status")
    return status if isinstance(status, int) and status >= 400 else None


def _field(error: BaseException, name: str) -> Any:
    """Clients put it on the error or on its response, and wrappers raise from those."""
    holders = (h for own in (error, error.__cause__) for h in (own, getattr(own, "response", None)))
    return next((found for h in holders if (found := getattr(h, name, None)) is not None), None)
