"""The alert rules, run by Prometheus's own promtool."""

import json
import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
FILE = ROOT / "deploy/alerts.yaml"
RULES = yaml.safe_load(FILE.read_text())["groups"][0]["rules"]

# Series of one value a minute, in promtool's notation: when all is well, and for each alert.
WELL = {
    "up": "1x200",
    "ostraca_healthy": "1x200",
    "ostraca_master": "1x200",
    "ostraca_unserved_tablets": "0x100 3 0x100",
    "ostraca_disk_bytes": "1000x200",
    "ostraca_disk_free_bytes": "300x200",
    "ostraca_certificate_expiry_timestamp_seconds": "9000000x200",
    "ostraca_table_last_backup_timestamp_seconds": "0x200",
    "ostraca_table_requests_total": "0+100x200",
    "ostraca_table_errors_total": "0+1x200",
    "ostraca_table_rows_written_total": "0+1000x200",
    "ostraca_table_rows_failed_total": "0+1x200",
    "ostraca_write_stalls_total": "7x200",
    "ostraca_syncs_total": "0+100x200",
    "ostraca_sync_seconds_total": "0+1x200",
    "ostraca_replication_lag_seconds": "0.2x200",
}
TROUBLES = {
    "OstracaDown": {"up": "0x200"},
    "OstracaUnhealthy": {"ostraca_healthy": "0x200"},
    "OstracaNoMaster": {"ostraca_master": "0x200"},
    "OstracaTabletsUnserved": {"ostraca_unserved_tablets": "1x200"},
    "OstracaDiskNearlyFull": {"ostraca_disk_free_bytes": "50x200"},
    "OstracaDiskFilling": {"ostraca_disk_free_bytes": "350-1x200"},
    "OstracaCertificateExpiring": {"ostraca_certificate_expiry_timestamp_seconds": "900000x200"},
    "OstracaBackupOld": {"ostraca_table_last_backup_timestamp_seconds": "-90000+0x200"},
    "OstracaCallsFailing": {"ostraca_table_errors_total": "0+10x200"},
    "OstracaRowsFailing": {"ostraca_table_rows_failed_total": "0+50x200"},
    "OstracaWritesStalling": {"ostraca_write_stalls_total": "0+1x200"},
    "OstracaSlowSyncs": {"ostraca_sync_seconds_total": "0+55x200"},
    "OstracaReplicationBehind": {"ostraca_replication_lag_seconds": "0+60x200"},
}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def case(series, firing):
    labels = '{job="ostraca", instance="a", table="t"}'
    expected = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in firing]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "interval": "1m",
        "input_series": [{"series": name + labels, "values": series[name]} for name in series],
        "promql_expr_test": [{"expr": query, "eval_time": "101m", "exp_samples": expected}],
    }


def test_each_trouble_fires_its_own_alert_and_no_other(tmp_path):
    assert list(TROUBLES) == [rule["alert"] for rule in RULES]
    cases = [case(WELL, []), *(case(WELL | series, [name]) for name, series in TROUBLES.items())]
    (tmp_path / "cases.json").write_text(json.dumps({"rule_files": [str(FILE)], "tests": cases}))
    promtool("check", "rules", FILE)
    promtool("test", "rules", tmp_path / "cases.json")


def test_the_rules_use_only_metrics_that_the_manual_lists():
    manual = (ROOT / "docs/operations.md").read_text()
    used = {name for rule in RULES for name in re.findall(r"ostraca_\w+", rule["expr"])}
    assert [name for name in used if f"`{name}`" not in manual] == []
