import resource

import pytest

from ostraca.storage.disk import RealDisk
from ostraca.storage.local_files import LocalFiles


class CountingDisk(RealDisk):
    opened = closed = 0

    def open(self, path):
        self.opened += 1
        return super().open(path)

    def close(self, handle):
        self.closed += 1
        super().close(handle)


@pytest.mark.parametrize(("limit", "kept", "opened"), [(1024, 128, 600), (4096, 300, 300)])
def test_files_stay_open_as_far_as_the_process_may_have_them(tmp_path, limit, kept, opened):
    names = [str(number) for number in range(300)]
    for name in names:
        (tmp_path / name).write_text(name)
    disk, usual = CountingDisk(), resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (limit, usual[1]))
    try:
        files = LocalFiles(disk, tmp_path)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)
    for name in 2 * names:
        assert files.read(name, 0, len(name)) == name.encode()
    assert (disk.opened - disk.closed, disk.opened) == (kept, opened)
    files.close()
    assert disk.closed == opened
