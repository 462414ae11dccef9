"""Tokens. Each is 256 random bits, so a plain SHA-256 is enough to keep it from a reader of the store."""

import hashlib
import secrets
from datetime import UTC, datetime

from sqlalchemy import Connection, bindparam, delete, insert, select

from redline.errors import ForbiddenError, NotFoundError
from redline.results import Token, User
from redline.spec.options import TokenRequest
from redline_db.models import TokenRow
from redline_db.users import require_owner

_HOLDER = select(TokenRow.user, TokenRow.admin).filter_by(sha256=bindparam("digest"))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def create(connection: Connection, request: TokenRequest, maker: User) -> Token:
    if not maker.admin:
        raise ForbiddenError("only an admin can make tokens")
    now = datetime.now(UTC).replace(microsecond=0)
    secret = f"redline_{secrets.token_urlsafe(32)}"
    fields = {"id": secrets.token_hex(5), "user": request.user, "admin": request.admin}
    connection.execute(insert(TokenRow).values(sha256=_digest(secret), created_at=now.timestamp(), **fields))
    return Token.model_validate(fields | {"created_at": now, "secret": secret})


def holder(connection: Connection, secret: str) -> User | None:
    row = connection.execute(_HOLDER, {"digest": _digest(secret)}).first()
    return User(name=row.user, admin=row.admin) if row else None


def listing(connection: Connection, reader: User) -> list[Token]:
    query = select(TokenRow).order_by(TokenRow.created_at)
    rows = connection.execute(query if reader.admin else query.filter_by(user=reader.name))
    return [Token.model_validate(row) for row in rows.mappings()]


def revoke(connection: Connection, token_id: str, user: User) -> None:
    owner = connection.scalar(select(TokenRow.user).filter_by(id=token_id))
    if owner is None:
        raise NotFoundError(f"no token has the id '{token_id}'")
    require_owner(user, owner, f"token {token_id}")
    connection.execute(delete(TokenRow).filter_by(id=token_id))
