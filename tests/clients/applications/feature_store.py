# /// script
# dependencies = ["feast[hbase]==0.69.0", "google-cloud-bigtable"]
# ///
"""Feast, with Bigtable as its online store or, given a Thrift port, HBase."""

import sys
from datetime import UTC, datetime, timedelta

import pandas as pd
from feast import Entity, FeatureStore, FeatureView, Field, FileSource, RepoConfig, ValueType
from feast.types import Int64
from google.cloud import bigtable

now = datetime.now(UTC)
drivers = range(500)
history = [
    {"driver": driver, "trips": base + driver, "at": now - timedelta(hours=hours)}
    for base, hours in [(0, 2), (1000, 1)]
    for driver in drivers
]
pd.DataFrame(history).to_parquet("history.parquet")

online = {"type": "bigtable", "project_id": "local", "instance": "local"}
if sys.argv[1:]:
    online = {"type": "hbase", "host": "127.0.0.1", "port": sys.argv[1]}
store = FeatureStore(
    config=RepoConfig(
        project="rides",
        provider="local",
        registry="registry.db",
        repo_path=".",
        online_store=online,
        entity_key_serialization_version=3,
    )
)
driver = Entity(name="driver", value_type=ValueType.INT64)
view = FeatureView(
    name="stats",
    entities=[driver],
    schema=[Field(name="trips", dtype=Int64)],
    source=FileSource(path="history.parquet", timestamp_field="at"),
)
store.apply([driver, view])
store.materialize(now - timedelta(days=1), now)


def trips():
    # Feast's HBase store fails on an unknown key, since HBase leaves such rows out of its answer.
    wanted = [{"driver": driver} for driver in ((0, 499) if sys.argv[1:] else (0, 499, 500))]
    return store.get_online_features(["stats:trips"], wanted).to_dict()["trips"]


print("trips:", trips())
store.write_to_online_store("stats", pd.DataFrame([{"driver": 0, "trips": 7, "at": now}]))
print("after a push:", trips())

instance = bigtable.Client("local", admin=True).instance("rides" if sys.argv[1:] else "local")
before = len(instance.list_tables())
store.teardown()
print(f"tables: {before}, then {len(instance.list_tables())}")
