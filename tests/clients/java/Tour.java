import static com.google.cloud.bigtable.admin.v2.models.GCRules.GCRULES;
import static com.google.cloud.bigtable.data.v2.models.Filters.FILTERS;

import com.google.api.gax.rpc.ApiException;
import com.google.cloud.bigtable.admin.v2.BigtableTableAdminClient;
import com.google.cloud.bigtable.admin.v2.models.*;
import com.google.cloud.bigtable.data.v2.BigtableDataClient;
import com.google.cloud.bigtable.data.v2.BigtableDataSettings;
import com.google.cloud.bigtable.data.v2.models.*;
import com.google.cloud.bigtable.data.v2.models.sql.SqlType;
import com.google.cloud.bigtable.data.v2.stub.metrics.NoopMetricsProvider;
import com.google.protobuf.ByteString;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** The tour of ../tour.txt, with Google's Java client. */
public class Tour {
  static final TableId PAGES = TableId.of("pages");

  public static void main(String[] arguments) throws Exception {
    var settings =
        BigtableDataSettings.newBuilder()
            .setProjectId("local")
            .setInstanceId("local")
            .setMetricsProvider(NoopMetricsProvider.INSTANCE)
            .disableInternalMetrics()
            .build();
    try (var admin = BigtableTableAdminClient.create("local", "local");
        var client = BigtableDataClient.create(settings)) {
      tour(admin, client);
    }
  }

  static void tour(BigtableTableAdminClient admin, BigtableDataClient client) throws Exception {
    admin.createTable(
        CreateTableRequest.of("pages")
            .addFamily("cells", GCRULES.maxVersions(2))
            .addFamily("old")
            .addSplit(bytes("m")));
    admin.modifyFamilies(
        ModifyColumnFamiliesRequest.of("pages").addFamily("extra").dropFamily("old"));
    say("tables", admin.listTables().stream());
    var families = admin.getTable("pages").getColumnFamilies();
    say("families", families.stream().map(family -> family.getId()).sorted());

    var bulk = BulkMutation.create(PAGES);
    for (var key : List.of("a1", "a2", "b1", "m1", "z1")) {
      bulk.add(key, set("cells", 1000, bytes("was-" + key)));
    }
    client.bulkMutateRows(bulk);
    client.mutateRow(RowMutation.create(PAGES, "a1", set("cells", 2000, bytes("newer"))));

    var latest = FILTERS.limit().cellsPerColumn(1);
    var newest = FILTERS.chain().filter(FILTERS.qualifier().regex("n.*")).filter(latest);
    say("filtered", cells(client, Query.create(PAGES).prefix("a").filter(newest)));
    say("reversed", keys(client, Query.create(PAGES).reversed(true).limit(3)));

    var statement =
        client.prepareStatement(
            "SELECT CAST(cells['name'] AS STRING) AS name FROM pages WHERE _key < @stop",
            Map.of("stop", SqlType.bytes()));
    var names = new ArrayList<String>();
    try (var rows = client.executeQuery(statement.bind().setBytesParam("stop", bytes("b")).build())) {
      while (rows.next()) {
        names.add(rows.getString("name"));
      }
    }
    if (!names.equals(List.of("newer", "was-a2"))) {
      throw new AssertionError(names);
    }

    var swap =
        ConditionalRowMutation.create(PAGES, "b1")
            .condition(FILTERS.chain().filter(latest).filter(FILTERS.value().exactMatch("was-b1")))
            .then(set("cells", 2000, bytes("swapped")));
    say("conditions", Stream.of(swap, swap).map(client::checkAndMutateRow));
    say("changed", cells(client, Query.create(PAGES).rowKey("b1").filter(newest)));
    say(
        "counter",
        Stream.of(5, -2)
            .map(amount -> ReadModifyWriteRow.create(PAGES, "m1").increment("extra", "hits", amount))
            .map(rule -> client.readModifyWriteRow(rule).getCells().get(0).getValue())
            .map(value -> value.asReadOnlyByteBuffer().getLong()));

    try {
      client.mutateRow(RowMutation.create(PAGES, "a1", set("old", 1000, bytes(""))));
    } catch (ApiException error) {
      say("missing family", Stream.of(error.getStatusCode().getCode()));
    }

    admin.createBackup(
        CreateBackupRequest.of("local-c1", "nightly")
            .setSourceTableId("pages")
            .setExpireTime(org.threeten.bp.Instant.now().plusSeconds(86_400)));

    var large = bytes("0123456789".repeat(10 << 20));
    client.mutateRow(RowMutation.create(PAGES, "a3", set("extra", 1000, large)));
    var read = client.readRow(PAGES, "a3").getCells().get(0).getValue();
    say("large value", Stream.of(read.size(), "bytes,", read.equals(large) ? "intact" : "changed"));

    var samples = client.sampleRowKeys(PAGES).stream().map(sample -> sample.getKey());
    say("splits", samples.filter(key -> !key.isEmpty()).map(ByteString::toStringUtf8));
    admin.dropRowRange("pages", "a");
    say("after dropping a prefix", keys(client, Query.create(PAGES)));

    admin.deleteTable("pages");
    admin.restoreTable(RestoreTableRequest.of("local-c1", "nightly").setTableId("restored"));
    say("restored", keys(client, Query.create(TableId.of("restored"))));
    say("tables", admin.listTables().stream());
  }

  static ByteString bytes(String text) {
    return ByteString.copyFromUtf8(text);
  }

  static Mutation set(String family, long micros, ByteString value) {
    return Mutation.create().setCell(family, bytes("name"), micros, value);
  }

  static Stream<String> keys(BigtableDataClient client, Query query) {
    return client.readRows(query).stream().map(row -> row.getKey().toStringUtf8());
  }

  static Stream<String> cells(BigtableDataClient client, Query query) {
    return client.readRows(query).stream()
        .flatMap(
            row ->
                row.getCells().stream()
                    .map(cell -> row.getKey().toStringUtf8() + "=" + cell.getValue().toStringUtf8()));
  }

  static void say(String step, Stream<?> words) {
    System.out.println(step + ": " + words.map(String::valueOf).collect(Collectors.joining(" ")));
  }
}
