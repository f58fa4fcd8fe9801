"""Keeps a node whose wall clock is far from the others' out of the cluster."""

import random
from contextlib import suppress

from ostraca.cluster.member.membership import Membership
from ostraca.cluster.records import Member
from ostraca.cluster.rpcs import TIME
from ostraca.model.errors import Error, FailedPrecondition
from ostraca.tabletserver.clock import STEP_MICROS

_ASKED = 5
_SECONDS = 1.0


def check_clock_skew(membership: Membership) -> None:
    """Raise if most of the nodes that answer have another time. A node alone must be believed."""
    others = [each for each in membership.catalog.scan(Member) if each.name != membership.id]
    answers = {}
    for member in random.sample(others, min(_ASKED, len(others))):
        with suppress(Error):
            answers[member] = membership.peers.connection(member.name, _SECONDS).submit(
                TIME, None, lambda theirs: membership.world.micros() - theirs
            )
    skews = {
        member: answer.result() for member, answer in answers.items() if not answer.exception()
    }
    far = [member for member, skew in skews.items() if abs(skew) > STEP_MICROS]
    if 2 * len(far) > len(skews):
        skew = skews[far[0]]
        raise FailedPrecondition(
            f"this node's clock is {abs(skew) // 60_000_000:,} minutes "
            f"{'ahead of' if skew > 0 else 'behind'} that of node {far[0].address}: put it right"
        )
