import faulthandler
import os
import sys

from hypothesis import settings

# Keep Google's clients and S3 libraries from looking for cloud metadata servers.
os.environ |= {
    "AWS_EC2_METADATA_DISABLED": "true",
    "GOOGLE_CLOUD_PROJECT": "local",
    "METADATA_SERVER_DETECTION": "none",
    "NO_GCE_CHECK": "true",
}

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


def pytest_unconfigure(config):
    """A thread or an exit handler that never ends must not keep the run from ending.

    A worker of xdist waits here for the others, and is ended by its controller.
    """
    if not hasattr(config, "workerinput"):
        faulthandler.dump_traceback_later(120, exit=True, file=sys.__stderr__)
