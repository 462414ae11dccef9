"""Signing in and out. The cookie holds the token, so revoking that ends the session too."""

from typing import Annotated

from fastapi import APIRouter, Form, Request, Response

from redline_api.pages.rendering import page, redirect
from redline_db import tokens

router = APIRouter()
COOKIE = "redline_token"
_COOKIE_SECONDS = 30 * 86_400


def _enter(request: Request, token: str) -> Response:
    with request.app.state.database.reading() as connection:
        if tokens.holder(connection, token) is None:
            return page(request, "sign_in", error="That token is not valid.")
    response = redirect("/")
    secure = request.url.scheme == "https" or request.headers.get("x-forwarded-proto") == "https"
    response.set_cookie(COOKIE, token, _COOKIE_SECONDS, httponly=True, samesite="lax", secure=secure)
    return response


@router.get("/sign-in")
def sign_in_form(request: Request, token: str = "") -> Response:
    # Another site's link must not sign a visitor in as someone else.
    typed = request.headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    return _enter(request, token) if token and typed else page(request, "sign_in", error=None)


@router.post("/sign-in")
def sign_in(request: Request, token: Annotated[str, Form()] = "") -> Response:
    return _enter(request, token.strip())


@router.post("/sign-out")
def sign_out() -> Response:
    response = redirect("/sign-in")
    response.delete_cookie(COOKIE)
    return response
