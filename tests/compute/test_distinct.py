import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from tracerisk.compute.distinct import distinct, distinct_with_inverse

CLOSE_OR_SPREAD = st.integers(-5, 5) | st.integers(-(2**40), 2**40)


@given(st.lists(CLOSE_OR_SPREAD))
def test_distinct_values_come_in_order(values):
    assert distinct(np.array(values, np.int64)).tolist() == sorted(set(values))


@given(st.lists(CLOSE_OR_SPREAD, min_size=1))
def test_the_inverse_gives_the_values_back(values):
    found, which = distinct_with_inverse(np.array(values))
    assert found.tolist() == sorted(set(values))
    assert found[which].tolist() == values
