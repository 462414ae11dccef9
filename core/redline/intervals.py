"""95% confidence intervals."""

from typing import Any

Z = 1.96


def wilson(share: Any, count: Any) -> tuple[Any, Any]:
    """For a share of successes in `count` tries, which must be above 0."""
    middle, shrink = share + Z * Z / (2 * count), 1 + Z * Z / count
    half = Z * (share * (1 - share) / count + Z * Z / (4 * count * count)) ** 0.5
    return (middle - half) / shrink, (middle + half) / shrink
