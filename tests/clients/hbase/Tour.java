import static org.apache.hadoop.hbase.util.Bytes.toBytes;

import com.google.cloud.bigtable.hbase.BigtableConfiguration;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.*;
import org.apache.hadoop.hbase.util.Bytes;

/** The tour of ../tour.txt, through HBase's API and Google's client for it. */
public class Tour {
  static final TableName PAGES = TableName.valueOf("pages");
  static final byte[] CELLS = toBytes("cells"), EXTRA = toBytes("extra"), NAME = toBytes("name");

  public static void main(String[] arguments) throws Exception {
    var settings = BigtableConfiguration.configure("local", "local");
    settings.setBoolean("google.bigtable.enable.client.side.metrics", false);
    try (var connection = BigtableConfiguration.connect(settings);
        var admin = connection.getAdmin();
        var table = connection.getTable(PAGES)) {
      tour(admin, table);
    }
  }

  static void tour(Admin admin, Table table) throws Exception {
    var schema =
        TableDescriptorBuilder.newBuilder(PAGES)
            .setColumnFamily(ColumnFamilyDescriptorBuilder.newBuilder(CELLS).setMaxVersions(2).build())
            .setColumnFamily(ColumnFamilyDescriptorBuilder.of("old"));
    admin.createTable(schema.build(), new byte[][] {toBytes("m")});
    admin.addColumnFamily(PAGES, ColumnFamilyDescriptorBuilder.of(EXTRA));
    admin.deleteColumnFamily(PAGES, toBytes("old"));
    say("tables", Arrays.asList(admin.listTableNames()));
    say("families", admin.getDescriptor(PAGES).getColumnFamilyNames().stream().map(Bytes::toString).sorted().toList());

    var puts = new ArrayList<Put>();
    for (var key : List.of("a1", "a2", "b1", "m1", "z1")) {
      puts.add(put(key, 1, "was-" + key));
    }
    table.put(puts);
    table.put(put("a1", 2, "newer"));

    var named = new QualifierFilter(CompareOperator.EQUAL, new RegexStringComparator("n.*"));
    say("filtered", rows(table, new Scan().setRowPrefixFilter(toBytes("a")).setFilter(named), true));
    say("reversed", rows(table, new Scan().setReversed(true).setLimit(3), false));

    var swaps = new ArrayList<Boolean>();
    for (int turn = 0; turn < 2; turn++) {
      var check = table.checkAndMutate(toBytes("b1"), CELLS).qualifier(NAME);
      swaps.add(check.ifEquals(toBytes("was-b1")).thenPut(put("b1", 2, "swapped")));
    }
    say("conditions", swaps);
    say("changed", List.of("b1=" + Bytes.toString(table.get(new Get(toBytes("b1"))).value())));
    say(
        "counter",
        List.of(
            table.incrementColumnValue(toBytes("m1"), EXTRA, toBytes("hits"), 5),
            table.incrementColumnValue(toBytes("m1"), EXTRA, toBytes("hits"), -2)));

    table.delete(new ArrayList<>(List.of(new Delete(toBytes("a1")), new Delete(toBytes("a2")))));
    say("after dropping a prefix", rows(table, new Scan(), false));
  }

  static Put put(String key, long millis, String value) {
    return new Put(toBytes(key)).addColumn(CELLS, NAME, millis, toBytes(value));
  }

  static List<String> rows(Table table, Scan scan, boolean withValues) throws Exception {
    var found = new ArrayList<String>();
    try (var rows = table.getScanner(scan)) {
      for (var row : rows) {
        found.add(Bytes.toString(row.getRow()) + (withValues ? "=" + Bytes.toString(row.value()) : ""));
      }
    }
    return found;
  }

  static void say(String step, List<?> words) {
    System.out.println(step + ": " + String.join(" ", words.stream().map(String::valueOf).toList()));
  }
}
