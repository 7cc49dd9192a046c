"""A key of every kind and layout, with commands that fill it and questions that it answers.

`call` is a function that runs one command, on a server or on a cluster.
"""

from dataclasses import dataclass

ITEMS_PER_ROUND = 200
LAYOUTS = ["redis", "native"]


@dataclass(frozen=True)
class Kind:
    """In these commands, @ is the key, and ITEMS..., PAIRS... and VALUES... are lists."""

    create: str
    add: str | None
    ask: str


KINDS = {
    "pf": Kind("PFADD @", "PFADD @ ITEMS...", "PFCOUNT @"),
    "distinct": Kind("DISTINCT.RESERVE @ 0.05", "DISTINCT.ADD @ ITEMS...", "DISTINCT.COUNT @"),
    "theta": Kind("THETA.RESERVE @ 64", "THETA.ADD @ ITEMS...", "THETA.BOUNDS @"),
    "theta-integers": Kind(
        "THETA.RESERVE @ 64 ITEMS INTEGERS", "THETA.ADD @ VALUES...", "THETA.BOUNDS @"
    ),
    "distinct-datasketches": Kind(
        "DISTINCT.RESERVE @ LAYOUT DATASKETCHES ITEMS INTEGERS",
        "DISTINCT.ADD @ VALUES...",
        "DISTINCT.COUNT @",
    ),
    "cms-conservative": Kind(
        "CMS.INITBYDIM @ 50 3 CONSERVATIVE", "CMS.INCRBY @ PAIRS...", "CMS.QUERY @ ITEMS..."
    ),
    "cbf": Kind("CBF.RESERVE @ 0.1 1000", "CBF.MADD @ ITEMS...", "CBF.MEXISTS @ ITEMS..."),
    "bloomier": Kind("BLOOMIER.BUILD @ 0.1 PAIRS...", None, "BLOOMIER.MGET @ ITEMS..."),
    # Its only question is a write, which a replica would refuse.
    "rate": Kind(
        "RATE.RESERVE @ 99999 1d 10 CLOCK EVENT", "RATE.TAKE @ item AT 7", "SKETCH.EXPORT @"
    ),
} | {
    f"{family}-{layout}": Kind(f"{create} LAYOUT {layout}", add, ask)
    for layout in LAYOUTS
    # They are small, so that filters grow, evict and err, and Top-K's counters decay.
    for family, create, add, ask in [
        ("bf", "BF.RESERVE @ 0.1 50", "BF.MADD @ ITEMS...", "BF.MEXISTS @ ITEMS..."),
        ("cf", "CF.RESERVE @ 256", "CF.INSERT @ ITEMS ITEMS...", "CF.MEXISTS @ ITEMS..."),
        ("cms", "CMS.INITBYDIM @ 50 3", "CMS.INCRBY @ PAIRS...", "CMS.QUERY @ ITEMS..."),
        ("topk", "TOPK.RESERVE @ 5 8 3 0.9", "TOPK.INCRBY @ PAIRS...", "TOPK.COUNT @ ITEMS..."),
        ("td", "TDIGEST.CREATE @", "TDIGEST.ADD @ VALUES...", "TDIGEST.QUANTILE @ 0 0.1 0.5 0.99"),
    ]
}
# They run by the host's clock, and their panes are so short that the tests cross many.
KINDS |= {
    f"{name}-window": Kind(f"{create} WINDOW 1000s PANES 1000", add, ask)
    for name, create, add, ask in [
        ("bf", "BF.RESERVE @ 0.001 50", "BF.MADD @ ITEMS...", "BF.MEXISTS @ ITEMS..."),
        ("distinct", "DISTINCT.RESERVE @ 0.05", "DISTINCT.ADD @ ITEMS...", "DISTINCT.COUNT @"),
        ("cms", "CMS.INITBYDIM @ 50 3", "CMS.INCRBY @ PAIRS...", "CMS.QUERY @ ITEMS..."),
    ]
}
# Reading or saving it compresses it, so copies that then take more values are only alike.
INEXACT = "td-redis"


def words(command, key, numbers):
    lists = {
        "@": [key],
        "ITEMS...": [f"item{number}" for number in numbers],
        "PAIRS...": [word for number in numbers for word in (f"item{number}", 1 + number % 7)],
        "VALUES...": [number * 7919 % 10007 for number in numbers],
    }
    return [each for word in command.split() for each in lists.get(word, [word])]


def numbers_of(round):
    return range(round * ITEMS_PER_ROUND, (round + 1) * ITEMS_PER_ROUND)


def create(call, prefix=""):
    """Creates each key, and adds round 0."""
    for name, kind in KINDS.items():
        call(*words(kind.create, prefix + name, numbers_of(0)))
    add(call, 0, prefix)


def add(call, round, prefix=""):
    for name, kind in KINDS.items():
        if kind.add:
            call(*words(kind.add, prefix + name, numbers_of(round)))


def answers(call, prefix=""):
    """The questions cover the first rounds, and items that were never added."""
    asked = range(-ITEMS_PER_ROUND, 4 * ITEMS_PER_ROUND, 3)
    return {name: call(*words(kind.ask, prefix + name, asked)) for name, kind in KINDS.items()}


def states(call, prefix=""):
    """The whole state of each key whose copies must be identical."""
    return {name: call("SKETCH.EXPORT", prefix + name) for name in KINDS if name != INEXACT}
