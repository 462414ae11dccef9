"""What a user may do, and how much of it."""

from sqlalchemy import Connection, func, select

from redline.errors import ForbiddenError, QuotaError
from redline.results import UNFINISHED, User
from redline_db.database import insert_or
from redline_db.models import RunRow, UserRow


def lock(connection: Connection, user: User) -> None:
    """A user's submissions take turns, so that two at once cannot both fit a quota or use one key."""
    row = insert_or(connection, UserRow).values(name=user.name)
    connection.execute(
        row.on_conflict_do_update(index_elements=["name"], set_={"served_at": UserRow.served_at})
    )


def require_owner(user: User, owner: str, what: str) -> None:
    if user.name != owner and not user.admin:
        raise ForbiddenError(f"{what} belongs to {owner}; only they or an admin can change it")


def check_quota(connection: Connection, owner: str, quota: int, more: int = 0) -> None:
    unfinished = select(func.count()).where(RunRow.state.in_(UNFINISHED), RunRow.owner == owner)
    count = connection.execute(unfinished).scalar_one() + more
    if count > quota:
        raise QuotaError(f"{owner} would have {count:,} unfinished runs, and the quota is {quota:,}")
