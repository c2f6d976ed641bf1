"""Who may use the model: holders of the key, and never another site's page."""

import ipaddress
import secrets
from urllib.parse import urlsplit

from fastapi import HTTPException
from starlette.datastructures import Headers


class Guard:
    def __init__(self, key: str | None, is_local: bool) -> None:
        self._key = key and key.encode(errors="surrogateescape")
        self._is_local = is_local

    def check(self, headers: Headers) -> None:
        host, origin = headers.get("host", "").lower(), headers.get("origin")
        if origin is not None and origin.lower().partition("://")[2] != host:
            raise HTTPException(403, "pages of other sites may not use this server")
        if self._key:
            scheme, _, given = headers.get("authorization", "").partition(" ")
            is_right = secrets.compare_digest(given.strip().encode("latin-1"), self._key)
            if scheme.lower() != "bearer" or not is_right:
                message = "the API key is missing or wrong: send Authorization: Bearer KEY"
                raise HTTPException(401, message, {"WWW-Authenticate": "Bearer"})
        elif self._is_local and not _names_this_machine(host):
            # A site can point its own name at 127.0.0.1, and then pass the check of the origin.
            message = "without an API key, address this server as localhost or by its IP address"
            raise HTTPException(403, message)


def is_loopback(address: str) -> bool:
    return ipaddress.ip_address(address).is_loopback


def _names_this_machine(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or "localhost"
        return name == "localhost" or is_loopback(name)
    except ValueError:
        return False
