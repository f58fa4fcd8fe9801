"""The placement of tablets, for coroutines."""

from ostraca.aio.threads import Wrapper, awaited
from ostraca.api import placement


class PlacementAdmin(Wrapper[placement.PlacementAdmin]):
    """`ostraca.Database.placement`, with methods that are awaited. They take `table.sync`."""

    overview = awaited(placement.PlacementAdmin.overview)
    load = awaited(placement.PlacementAdmin.load)
    history = awaited(placement.PlacementAdmin.history)
    move = awaited(placement.PlacementAdmin.move)
    set_balancing = awaited(placement.PlacementAdmin.set_balancing)
    pool = awaited(placement.PlacementAdmin.pool)
    set_pool = awaited(placement.PlacementAdmin.set_pool)
