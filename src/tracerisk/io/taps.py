"""A fare card's entries and exits become trips."""

import numpy as np

from tracerisk.compute.kernels import Array
from tracerisk.data.traces import HOUR_S

LONGEST_JOURNEY_S = 6 * HOUR_S
"""A later exit belongs to another journey, whose entry was not recorded."""


def paired_into_trips(owner: Array, is_exit: Array, records: dict[str, Array]) -> dict[str, Array]:
    """`trip`, `arrival` and `row` per record. An exit joins the entry just before it, and takes that one's row.

    A tap without its fellow is a trip with one end.
    """
    time_s = records["time_s"]
    # At equal times the exit comes first: changing trains within a minute is commoner than a ride of none.
    order = np.lexsort((records["lon"], records["lat"], ~is_exit, time_s, owner))
    entry, following = order[:-1], order[1:]
    is_pair = (owner[entry] == owner[following]) & ~is_exit[entry] & is_exit[following]
    is_pair &= time_s[following] - time_s[entry] <= LONGEST_JOURNEY_S
    row = records["row"].copy()
    row[following[is_pair]] = row[entry[is_pair]]
    return {"trip": row.astype(np.int64), "arrival": is_exit, "row": row}
