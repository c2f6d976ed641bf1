"""The page at /, on which to try a model."""

from functools import cache
from importlib.resources import files
from secrets import token_urlsafe

from fastapi.responses import HTMLResponse


def page_response() -> HTMLResponse:
    nonce = token_urlsafe()
    policy = (
        f"default-src 'none'; connect-src 'self'; img-src data:; style-src 'nonce-{nonce}'; "
        f"script-src 'nonce-{nonce}'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'"
    )
    page = _read("page.html").replace("NONCE", nonce)
    page = page.replace("/* page.css */", _read("page.css")).replace(
        "/* page.js */", _read("page.js")
    )
    return HTMLResponse(page, headers={"Content-Security-Policy": policy})


@cache
def _read(name: str) -> str:
    return files("larm.server").joinpath(name).read_text("utf-8")
