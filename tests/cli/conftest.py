import pytest

from tests.support.shell import Shell


@pytest.fixture
def shell(tmp_path, monkeypatch):
    """Runs commands in an empty folder, with their tables in its folder `data`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("OSTRACA_DATA", str(tmp_path / "data"))
    monkeypatch.delenv("OSTRACA_SERVER", raising=False)
    return Shell()


@pytest.fixture
def users(shell):
    shell("createtable users families=profile:maxversions=3,visits:never:intsum")
    shell("set users ada profile:name=Ada profile:city=London timestamp=1000")
    shell("set users ada profile:city=Paris timestamp=2000")
    shell("set users alan profile:name=Alan timestamp=3000")
    shell("set users grace profile:name=Grace timestamp=1000")
    shell("addtocell users ada visits:total=5")
    return shell
