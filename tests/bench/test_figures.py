from bench.figures import Figure, Outcome, Reading, Target, Timing
from bench.report import section, with_tables
from bench.results import medians, merged
from bench.suites import Suite, find_suites


def figure(system, cpu, workload="scan", state="cached", error=""):
    return Figure(state, workload, system, "row", Timing(1000, 1.0, 0.001, 0.02, error=error), cpu)


def scores(target, *figures):
    return [score for _, score in target.scores(figures)]


def printed(targets=(), **outcome):
    return section(Suite("s", "Title", "", tuple(targets), None, True), Outcome(**outcome))


def test_a_target_compares_with_the_best_peer_in_the_same_case():
    others = [figure("a", 6), figure("b", 3), figure("b", 1, state="large"), figure("c", 1)]
    assert scores(Target("", 2, peers=["a", "b"]), figure("ostraca", 1), *others) == [3]


def test_a_peer_that_answered_wrongly_gives_no_ratio():
    figures = [figure("ostraca", 1), figure("a", 6, error="wrong")]
    assert scores(Target("", 2, peers=["a"]), *figures) == []
    assert "| scan | cached | a | no right answer |" in printed(figures=figures)


def test_one_bad_case_misses_a_target_whatever_the_mean():
    figures = [figure("ostraca", 1), figure("a", 16)]
    figures += [figure("ostraca", 1, "get"), figure("a", 1, "get")]
    line = "| Fast | 2x | 4x | 1x | get, cached | **missed** in 1 of 2 |"
    text = printed([Target("Fast", 2, peers=["a"])], figures=figures)
    assert line in text.replace("\N{MULTIPLICATION SIGN}", "x")


def test_a_latency_is_an_upper_bound_and_an_absent_peer_is_no_success():
    targets = [Target("Tail", 0.01, metric="p99"), Target("Fast", 2, peers=["a"])]
    text = printed(targets, figures=[figure("ostraca", 1)])
    assert "| Tail | 10 ms | 20 ms | 20 ms | scan, cached | **missed** in 1 of 1 |" in text
    assert "not measured" in text


def test_readings_are_held_to_their_own_bounds():
    readings = [Reading("Back", 6, "s", at_most=5), Reading("Rate", 2000, "rows/s", at_least=10)]
    text = printed(readings=readings)
    assert "| Back | at most 5 s | 6 s | **missed** |" in text
    assert "| Rate | at least 10 rows/s | 2,000 rows/s | met |" in text


def test_each_case_gets_the_median_of_its_runs():
    runs = [Outcome([figure("a", cpu)], [Reading("Wait", cpu)]) for cpu in (9, 1, 2)]
    assert medians(runs) == Outcome([figure("a", 2)], [Reading("Wait", 2)])


def test_a_partial_run_keeps_the_other_cases():
    old = Outcome([figure("a", 1), figure("a", 2, "get")], [Reading("Wait", 1)])
    new = merged(old, Outcome([figure("a", 5)]))
    assert new == Outcome([figure("a", 5), figure("a", 2, "get")], old.readings)


def test_making_the_tables_leaves_the_rest_of_the_page():
    page = "# Page\n\n<!-- headlines -->\nold\n<!-- /headlines -->\n\n## Method\n"
    results = {"server": Outcome([figure("ostraca", 1), figure("emulator", 8.44)])}
    first, *table, last = with_tables(page, find_suites(), results).split("\n|")
    assert first + last.rpartition("|")[2] == page.replace("old\n", "")
    assert len(table) == 2
    assert "Cached | 8.4\N{MULTIPLICATION SIGN} |" in last
