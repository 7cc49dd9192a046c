"""The table of events on which cubes are measured."""

import numpy as np
import pyarrow as pa

ROWS, GROUPS = 5_000_000, 120_000
# Rows and possible groups. The last leaves most of them empty, and fills ten times as many as the first.
GROWTH = [(ROWS, GROUPS), (10 * ROWS, GROUPS), (ROWS, 21 * GROUPS)]
LANDS = 100
DEVICES = ["phone", "desktop", "tablet", "console"]


def events(rows: int = ROWS, groups: int = GROUPS) -> pa.Table:
    """Page views in no order, in at most so many groups of (day, land, device).

    Lands and devices are as uneven as a site's are, so most groups are tiny and a few are huge. A user
    has about five views, from any land. Times are log-normal.
    """
    random = np.random.default_rng(1)
    days = groups // (LANDS * len(DEVICES))
    shares = 1 / np.arange(1, LANDS + 1) ** 1.1
    first = np.datetime64("2025-01-01")
    lands = [f"{chr(65 + land // 26)}{chr(65 + land % 26)}" for land in range(LANDS)]
    users = random.integers(0, rows // 5, rows)
    return pa.table(
        {
            "day": pa.array((first + np.arange(days)).astype(str)).take(
                random.integers(0, days, rows)
            ),
            "land": pa.array(lands).take(random.choice(LANDS, rows, p=shares / shares.sum())),
            "device": pa.array(DEVICES).take(random.choice(4, rows, p=[0.55, 0.25, 0.12, 0.08])),
            "user": pa.array(np.char.add("user-", np.arange(rows // 5).astype(str))).take(users),
            "ms": random.lognormal(4, 1, rows),
        }
    )
