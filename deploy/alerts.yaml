# Alert rules for Prometheus. Give each server or cluster a job whose name starts with "ostraca".
groups:
  - name: ostraca
    rules:
      - alert: OstracaDown
        expr: up{job=~"ostraca.*"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} does not answer, or refuses the token."
      - alert: OstracaUnhealthy
        expr: ostraca_healthy == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} is failing. Its log says why."
      - alert: OstracaNoMaster
        expr: max by (job) (ostraca_master) == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "The cluster has no master, so no tablet can move. Check etcd."
      - alert: OstracaTabletsUnserved
        expr: max by (job) (ostraca_unserved_tablets) > 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: "Some rows cannot be read or written. Run ostraca status."
      - alert: OstracaDiskNearlyFull
        expr: ostraca_disk_free_bytes / ostraca_disk_bytes < 0.1
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} has under a tenth of its disk left."
      - alert: OstracaDiskFilling
        expr: >-
          predict_linear(ostraca_disk_free_bytes[6h], 24 * 3600) < 0
          and ostraca_disk_free_bytes / ostraca_disk_bytes < 0.4
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "At this rate the disk of {{ $labels.instance }} is full within a day."
      - alert: OstracaCertificateExpiring
        expr: ostraca_certificate_expiry_timestamp_seconds - time() < 14 * 24 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The certificate of {{ $labels.instance }} has under 14 days left."
      - alert: OstracaBackupOld
        expr: time() - max by (job, table) (ostraca_table_last_backup_timestamp_seconds) > 26 * 3600
        labels: {severity: warning}
        annotations:
          summary: "The last backup of {{ $labels.table }} is over 26 hours old."
      - alert: OstracaCallsFailing
        expr: >-
          sum by (job, table) (rate(ostraca_table_errors_total[5m]))
          / sum by (job, table) (rate(ostraca_table_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 5% of the calls to {{ $labels.table }} fail. The console lists why."
      - alert: OstracaRowsFailing
        expr: >-
          sum by (job, table) (rate(ostraca_table_rows_failed_total[5m]))
          > 0.01 * sum by (job, table) (rate(ostraca_table_rows_written_total[5m]))
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Over 1% of the rows sent to {{ $labels.table }} are not written."
      - alert: OstracaWritesStalling
        expr: rate(ostraca_write_stalls_total[5m]) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.instance }} gets more writes than it can store."
      - alert: OstracaSlowSyncs
        expr: rate(ostraca_sync_seconds_total[5m]) / rate(ostraca_syncs_total[5m]) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "The disk or store of {{ $labels.instance }} takes over 0.5 s for a write."
      - alert: OstracaReplicationBehind
        expr: ostraca_replication_lag_seconds > 60 or ostraca_replication_failing == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $labels.table }} lacks the writes of site {{ $labels.peer }}."
