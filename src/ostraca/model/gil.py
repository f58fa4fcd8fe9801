"""Lets compiled loops share the GIL. This module must stay interpreted."""

import sys
from time import monotonic, sleep

_SHORT_SWITCH = 50e-6
_LONGEST_STRETCH = 200e-6

_usual_switch = 0.0  # The interpreter's own interval, while the short one is in force.
_next_pause = 0.0


def give_way() -> None:
    """Hand the GIL to a thread that has waited for it, if there is one. It costs about 30 ns.

    Compiled code never looks for such a thread, nor for Ctrl-C, and the interpreter does as it
    enters any function. So a loop over rows or blocks calls this, best with no lock held.
    """
    global _next_pause
    if _usual_switch and monotonic() > _next_pause:
        # A thread must run to ask for the GIL, and the kernel may have queued it on this core.
        sleep(1e-6)
        _next_pause = monotonic() + _LONGEST_STRETCH


def share_promptly(promptly: bool) -> None:
    """While on, no loop keeps the GIL or its core for long. Long work takes a third longer."""
    global _usual_switch
    if promptly and not _usual_switch:
        _usual_switch = sys.getswitchinterval()
        sys.setswitchinterval(_SHORT_SWITCH)
    elif _usual_switch and not promptly:
        sys.setswitchinterval(_usual_switch)
        _usual_switch = 0.0
