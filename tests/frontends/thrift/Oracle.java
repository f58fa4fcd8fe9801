import java.nio.file.*;
import java.util.*;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.filter.ParseFilter;
import org.apache.hadoop.hbase.util.Bytes;

/** Loads cells.txt into HBase, and prints what a scan gives for each filter on standard input. */
public class Oracle {
  public static void main(String[] arguments) throws Exception {
    var name = TableName.valueOf("t");
    try (var connection = ConnectionFactory.createConnection();
        var table = connection.getTable(name)) {
      var schema = TableDescriptorBuilder.newBuilder(name);
      for (var family : List.of("a", "b")) {
        schema.setColumnFamily(
            ColumnFamilyDescriptorBuilder.newBuilder(family.getBytes()).setMaxVersions(3).build());
      }
      connection.getAdmin().createTable(schema.build());
      for (var line : Files.readAllLines(Path.of(arguments[0]))) {
        var it = line.split("[ :]");
        var put = new Put(it[0].getBytes());
        table.put(
            put.addColumn(it[1].getBytes(), it[2].getBytes(), Long.parseLong(it[3]), it[4].getBytes()));
      }
      for (var filter : new String(System.in.readAllBytes()).split("\n")) {
        System.out.println(filter + "\n-> " + answer(table, filter));
      }
    }
  }

  static String answer(Table table, String text) throws Exception {
    var scan = new Scan();
    try {
      scan.setFilter(new ParseFilter().parseFilterString(text));
    } catch (RuntimeException error) {
      return "refused";
    }
    var rows = new ArrayList<String>();
    try (var results = table.getScanner(scan)) {
      for (var result : results) {
        var row = new StringBuilder(Bytes.toString(result.getRow()));
        for (var cell : result.rawCells()) {
          row.append(" " + Bytes.toString(CellUtil.cloneFamily(cell)));
          row.append(":" + Bytes.toString(CellUtil.cloneQualifier(cell)));
          row.append("=" + Bytes.toStringBinary(CellUtil.cloneValue(cell)));
        }
        rows.add(row.toString());
      }
    }
    return rows.isEmpty() ? "nothing" : String.join(" | ", rows);
  }
}
