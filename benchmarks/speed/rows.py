"""The table that `make bench` prints."""

from typing import NamedTuple

_HEADER = ("Feature", "Interface", "Usual input", "Ten times the input", "Growth", "Peer", "Ratio")


class Timing(NamedTuple):
    cold: float
    warm: float | None = None
    megabytes: float | None = None

    @property
    def settled(self):
        return self.warm or self.cold

    def __str__(self):
        times = " / ".join(duration(each) for each in self[:2] if each is not None)
        return times + (f", {self.megabytes:,.0f} MB" if self.megabytes else "")


class Row(NamedTuple):
    feature: str
    interface: str
    usual: object
    tenfold: object = ""
    peer: str = ""
    ratio: float | None = None

    def cells(self):
        timed = isinstance(self.tenfold, Timing)
        growth = f"{self.tenfold.settled / self.usual.settled:.1f}" if timed else ""
        ratio = "" if self.ratio is None else f"{self.ratio:,.{0 if self.ratio >= 100 else 1}f}"
        return [*map(str, self[:4]), growth, self.peer, ratio]


def duration(seconds):
    return (
        f"{1000 * seconds:.0f} ms"
        if 0.001 <= seconds < 1
        else f"{seconds:.1f} s"
        if seconds >= 1
        else "<1 ms"
    )


def per_second(count, unit="steps"):
    return (
        f"{count / 1e6:.1f} M {unit}/s" if count >= 1e6 else f"{count:,.{0 if count >= 100 else 1}f} {unit}/s"
    )


def print_table(rows):
    print(f"| {' | '.join(_HEADER)} |\n{'|---' * len(_HEADER)}|")
    above = None
    for row in rows:
        feature, *rest = row.cells()
        print(f"| {' | '.join(['' if feature == above else feature, *rest])} |", flush=True)
        above = feature
