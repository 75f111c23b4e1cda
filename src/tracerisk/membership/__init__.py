"""Attacks that tell whether a person is in a table of counts, or was behind synthetic data."""

from tracerisk.membership.gaussian import gaussian
from tracerisk.membership.likelihood import likelihood
from tracerisk.membership.nearest import nearest_trace
from tracerisk.membership.poisson import poisson
from tracerisk.membership.question import MembershipAttack

ATTACKS: dict[str, MembershipAttack] = {
    "poisson": poisson,
    "gaussian": gaussian,
    "likelihood": likelihood,
    "nearest-trace": nearest_trace,
}
"""An entry here reaches every audit of counts and synthetic data, and advice."""
