"""Mistakes that a user can put right. Commands exit 2 on them and REST answers 4xx."""


class UserError(ValueError):
    """The request cannot be carried out as given; the message names the cause."""


class NotFoundError(UserError):
    """A named experiment, run or track does not exist."""


class ConflictError(UserError):
    """The request is well formed, but clashes with what is stored."""


class ForbiddenError(UserError):
    """The token is not valid, or its user may not do this."""


class QuotaError(UserError):
    """The user already has as much on the server as it allows."""


class RewardError(UserError):
    """A user's own reward raised an error, or gave no finite number."""


class UnavailableError(Exception):
    """The store or a service cannot be reached now. Commands exit 1 and REST answers 503."""


class BusyError(UnavailableError):
    """Too many heavy requests wait at a server. Nothing was done, so it is safe to ask again."""


class SimulatorBusyError(UnavailableError):
    """Others hold every Gazebo simulator. A run waits its turn."""


class SimulatorLostError(UnavailableError):
    """Gazebo, its ROS master or perception is gone. A run waits a while for it to come back."""


NO_GAZEBO = (
    "Gazebo or its perception service is not running; start them with `docker compose up` on a server, "
    "or `redline gazebo up` without Docker"
)


class FieldError(UserError):
    """One key of an experiment is wrong."""

    def __init__(self, field: str, problem: str) -> None:
        super().__init__(f"{field}: {problem}" if field else problem)
        self.field = field
        self.problem = problem


# Each error's HTTP status.
STATUSES: dict[type[Exception], int] = {
    ForbiddenError: 403,
    NotFoundError: 404,
    ConflictError: 409,
    UserError: 422,
    QuotaError: 429,
    UnavailableError: 503,
}
