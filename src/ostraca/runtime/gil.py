"""Lets compiled loops share the GIL. This module must stay interpreted.

A thread that waits for the GIL must run in order to ask for it, and the kernel often queues it on
the core of the thread that holds it, for milliseconds. So while anyone is in a hurry, long loops
also sleep for a moment after each stretch of work.
"""

import sys
from threading import get_ident
from time import monotonic, sleep

_STRETCH = 500e-6
_SHORT_STRETCH = 200e-6
_SHORT_SWITCH = 50e-6
_HURRY_SECONDS = 0.01

_hurried = 0  # The thread that lately served quick calls, or 0. It never sleeps here.
_hurried_until = 0.0
_next_pause = 0.0
_usual_switch = 0.0  # The interpreter's own interval, while the short one is in force.


def give_way() -> None:
    """Hand the GIL to a thread that has waited for it, if there is one. It costs about 30 ns.

    Compiled code never looks for such a thread, nor for Ctrl-C, and the interpreter does as it
    enters any function. So a loop over rows or blocks calls this, best with no lock held.
    """
    if (_hurried or _usual_switch) and (now := monotonic()) > _next_pause:
        _pause(now)


def hurry() -> None:
    """This thread has just served quick calls, and may soon have more."""
    global _hurried, _hurried_until
    _hurried, _hurried_until = get_ident(), monotonic() + _HURRY_SECONDS


def share_promptly(promptly: bool) -> None:
    """While on, every turn is short, and long work takes a third longer."""
    global _usual_switch
    if promptly and not _usual_switch:
        _usual_switch = sys.getswitchinterval()
        sys.setswitchinterval(_SHORT_SWITCH)
    elif _usual_switch and not promptly:
        sys.setswitchinterval(_usual_switch)
        _usual_switch = 0.0


def _pause(now: float) -> None:
    global _hurried, _next_pause
    if now > _hurried_until and not _usual_switch:
        _hurried = 0
    elif get_ident() != _hurried:
        sleep(1e-6)
        _next_pause = monotonic() + (_SHORT_STRETCH if _usual_switch else _STRETCH)
