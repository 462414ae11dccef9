"""Filling templates."""

from typing import Any

from fastapi import Request
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, PackageLoader, StrictUndefined

from redline.cards.moves import card_names
from redline.reporting.table import shown

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; form-action 'self'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
_templates = Environment(
    loader=PackageLoader("redline_api.pages"), autoescape=True, undefined=StrictUndefined
)
_templates.filters |= {
    "shown": shown,
    "cards": card_names,
    "percent": lambda share: shown(None) if share is None else f"{share:.1%}",
}


def page(request: Request, template: str, code: int = 200, /, **context: Any) -> HTMLResponse:
    user = getattr(request.state, "user", None)
    text = _templates.get_template(f"{template}.html").render(user=user, path=request.url.path, **context)
    return HTMLResponse(text, code, _HEADERS)


def redirect(path: str) -> RedirectResponse:
    return RedirectResponse(path, 303, _HEADERS)
