"""Making and revoking tokens."""

from fastapi import APIRouter

from redline.results import Token
from redline.spec.options import TokenRequest
from redline_api.rest.common import Lab

router = APIRouter(prefix="/tokens", tags=["tokens"])


@router.post("", status_code=201)
def create_token(lab: Lab, request: TokenRequest) -> Token:
    """For admins."""
    return lab.create_token(request)


@router.get("")
def list_tokens(lab: Lab) -> list[Token]:
    """Your own, or everyone's for an admin."""
    return lab.tokens()


@router.delete("/{token_id}", status_code=204)
def revoke_token(lab: Lab, token_id: str) -> None:
    lab.revoke_token(token_id)
