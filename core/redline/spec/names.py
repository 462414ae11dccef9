"""Track names, as people type them and as they are stored."""

import unicodedata

NAME_PATTERN = r"^[a-z0-9][a-z0-9_.-]{0,63}$"


def fold_name(name: str) -> str:
    """`Nürburgring` and `nurburgring` are one name."""
    letters = unicodedata.normalize("NFKD", name.strip().casefold())
    return "".join(letter for letter in letters if not unicodedata.combining(letter)).replace(" ", "-")
