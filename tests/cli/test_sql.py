import json
import os
import pty
import subprocess
import sys

CITIES = "\"SELECT _key, profile['city'] AS city, visits['total'] AS n FROM users LIMIT 2\""


def test_a_result_is_a_table_csv_or_json(users):
    assert users(f"sql {CITIES}") == "_key  city      n\nada   Paris     5\nalan  NULL   NULL\n"
    assert users(f"sql {CITIES} --format csv") == "_key,city,n\nada,Paris,5\nalan,,\n"
    last = users(f"sql {CITIES} --format json").splitlines()[-1]
    assert json.loads(last) == {"_key": "alan", "city": None, "n": None}


def test_text_stays_text(users):
    query = r"""sql "SELECT '=1+1' a, b'\x1b[2J\xff' b, -1 c, ['x,y'] d, '' e" """
    assert (
        users(f"{query} --format csv").splitlines()[1]
        == r"""'=1+1,\x1b[2J\xff,-1,"[""x,y""]",""" + '""'
    )
    assert all(
        users(f"{query} --format {each}").replace("\n", "").isprintable()
        for each in ("table", "json")
    )


def test_a_parameter_is_never_read_as_sql(users):
    query = 'sql "SELECT COUNT(*) n FROM users WHERE _key = @who" --format csv --param'
    assert users(f"{query} who=ada") == "n\n1\n"
    assert users(f"""{query} "who=' OR TRUE --" """) == "n\n0\n"


def test_a_script_runs_until_its_first_error(users):
    script = "-- two; of them\r\nSELECT ';' AS a;\r\n;SELECT 2 AS b; /* end */"
    for encoding in ("utf-8", "utf-8-sig", "utf-16"):
        assert users("sql --format csv", script.encode(encoding)) == 'a\n";"\nb\n2\n'
    assert "Unrecognized name: x [at 1:8]" in users.fails("sql", 2, "SELECT 1;\nSELECT x; SELECT 3")


def test_the_plan_can_be_shown(users):
    query = "SELECT 1 FROM users WHERE _key = 'ada'"
    assert users(f'sql "{query}" --explain') == users(f'sql "EXPLAIN {query}"')
    assert 'keys: b"ada"' in users(f'sql "{query}" --explain')


def test_the_prompt_completes_names_survives_errors_and_keeps_history(users, tmp_path):
    terminal, other_end = pty.openpty()
    environment = os.environ | {"XDG_STATE_HOME": str(tmp_path), "TERM": "xterm"}
    environment |= {"PROMPT_TOOLKIT_NO_CPR": "1"}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), other_end)

    def type_until(keys, answer):
        os.write(terminal, keys)
        seen = b""
        while answer not in seen:
            seen += os.read(terminal, 4096)
        return seen

    with subprocess.Popen(
        [sys.executable, "-m", "ostraca", "sql"], env=environment, **streams
    ) as child:
        os.close(other_end)
        try:
            type_until(b"", b"sql>")
            type_until(b"SELECT nope;\r", b"Unrecognized name")
            type_until(b"SELECT 40 + COUNT(*)\rFROM use\t", b"rs")
            type_until(b";\r", b"43")
            os.write(terminal, b"quit\r")
            assert child.wait(60) == 0
        finally:
            child.kill()
            os.close(terminal)
    history = tmp_path / "ostraca/sql_history"
    assert "FROM users;" in history.read_text()
    assert history.stat().st_mode & 0o077 == 0


def test_sketches_pass_through_files(shell):
    shell("createtable a families=seen:never:inthll")
    shell("addtocell a row seen:ids=1 seen:ids=2 seen:ids=1")
    for name in ("csv", "jsonl"):
        shell(f"createtable {name} families=seen:never:inthll")
        shell(f"export a out.{name}")
        shell(f"import {name} out.{name}")
        query = f"SELECT HLL_COUNT.EXTRACT(seen['ids']) n FROM {name}"
        assert shell(f'sql "{query}"') == "n\n2\n"
