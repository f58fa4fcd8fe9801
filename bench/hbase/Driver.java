import java.io.*;
import java.nio.file.*;
import java.util.*;
import java.util.concurrent.*;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.hadoop.hbase.*;
import org.apache.hadoop.hbase.client.*;
import org.apache.hadoop.hbase.util.Bytes;
import org.apache.hbase.thirdparty.com.google.gson.Gson;

/** The part of go/driver that loads, inserts, reads and scans, through HBase's own client. */
public class Driver {
  static class Shape { String name; int rows, columns, size; }
  static class Workload { Map<String, Integer> mix; String keys, unit; int callers, count, span; }
  static class Job { Shape shape; Workload workload; double seconds; }

  static final byte[] FAMILY = Bytes.toBytes("f");
  static final long STRIDE = 2_654_435_761L;
  static final int BATCH = 1000;
  static final AtomicInteger inserted = new AtomicInteger();
  static byte[] text;

  final Shape shape;
  final Workload workload;
  final AtomicInteger cursor = new AtomicInteger();

  Driver(Job job) {
    shape = job.shape;
    workload = job.workload;
  }

  public static void main(String[] arguments) throws Exception {
    text = Files.readAllBytes(Path.of(arguments[1]));
    var input = new BufferedReader(new InputStreamReader(System.in));
    try (var connection = ConnectionFactory.createConnection(); var admin = connection.getAdmin()) {
      for (String line; (line = input.readLine()) != null; ) {
        Job job = new Gson().fromJson(line, Job[].class)[0];
        var name = TableName.valueOf(job.shape.name);
        if (!admin.tableExists(name)) {
          var family = ColumnFamilyDescriptorBuilder.of(FAMILY);
          admin.createTable(TableDescriptorBuilder.newBuilder(name).setColumnFamily(family).build());
        }
        var result = new Driver(job).run(connection, name, job.seconds);
        if (job.workload.mix.containsKey("load") || job.workload.mix.containsKey("insert")) admin.flush(name);
        System.out.println(new Gson().toJson(List.of(result)));
      }
    }
  }

  Map<String, Number> run(Connection connection, TableName name, double seconds) throws Exception {
    var latencies = Collections.synchronizedList(new ArrayList<Double>());
    var count = new AtomicInteger();
    long start = System.nanoTime();
    Callable<Void> caller = () -> {
      try (Table table = connection.getTable(name)) {
        for (long began; ((began = System.nanoTime()) - start) / 1e9 < seconds; ) {
          int rows = operate(table);
          if (rows == 0) break;
          latencies.add((System.nanoTime() - began) / 1e9);
          count.addAndGet(workload.unit.equals("row") ? rows : 1);
        }
      }
      return null;
    };
    var pool = Executors.newCachedThreadPool();
    try {
      for (var done : pool.invokeAll(Collections.nCopies(workload.callers, caller))) done.get();
    } finally {
      pool.shutdown();
    }
    double elapsed = (System.nanoTime() - start) / 1e9;
    if (latencies.isEmpty()) latencies.add(0.0);
    Collections.sort(latencies);
    int calls = latencies.size();
    return Map.of("count", count.get(), "seconds", elapsed,
        "p50", latencies.get(calls / 2), "p99", latencies.get(calls * 99 / 100));
  }

  /** Returns the number of rows covered, or zero when no work is left. */
  int operate(Table table) throws IOException {
    var random = ThreadLocalRandom.current();
    switch (workload.mix.keySet().iterator().next()) {
      case "load":
        var puts = new ArrayList<Put>();
        for (int i; puts.size() < BATCH && (i = cursor.getAndIncrement()) < shape.rows; ) {
          puts.add(put((int) (i * STRIDE % shape.rows)));
        }
        table.put(puts);
        return puts.size();
      case "insert":
        table.put(put(shape.rows + inserted.getAndIncrement()));
        return 1;
      case "read":
        int[] rows = random.ints(workload.count, 0, shape.rows).toArray();
        var gets = Arrays.stream(rows).mapToObj(row -> new Get(key(row))).toList();
        Result[] found = rows.length == 1 ? new Result[] {table.get(gets.get(0))} : table.get(gets);
        for (int i = 0; i < rows.length; i++) check(rows[i], found[i]);
        return rows.length;
      case "scan":
        int span = Math.min(workload.span, shape.rows);
        int first = workload.keys.equals("sequential")
            ? cursor.getAndIncrement() % (shape.rows / span) * span
            : random.nextInt(shape.rows - span + 1);
        return scan(table, first, span);
      case "warm":
        return cursor.getAndIncrement() == 0 ? scan(table, 0, shape.rows) : 0;
      default:
        return 0;
    }
  }

  int scan(Table table, int first, int span) throws IOException {
    var range = new Scan().withStartRow(key(first)).withStopRow(key(first + span));
    try (var scanner = table.getScanner(range)) {
      for (int row = first; row < first + span; row++) check(row, scanner.next());
    }
    return span;
  }

  Put put(int row) {
    var put = new Put(key(row));
    for (int column = 0; column < shape.columns; column++) {
      put.addColumn(FAMILY, Bytes.toBytes("field" + column), value(row, column));
    }
    return put;
  }

  void check(int row, Result found) {
    boolean right = found != null && found.size() == shape.columns && Arrays.equals(found.getRow(), key(row));
    for (int column = 0; right && column < shape.columns; column++) {
      right = CellUtil.matchingValue(found.rawCells()[column], value(row, column));
    }
    if (!right) throw new IllegalStateException("row " + row + " came back as " + found);
  }

  static byte[] key(int row) {
    return Bytes.toBytes("user" + (100_000_000_000L + row));
  }

  byte[] value(int row, int column) {
    int start = new SplittableRandom((long) row * shape.columns + column).nextInt(text.length - shape.size);
    return Arrays.copyOfRange(text, start, start + shape.size);
  }
}
