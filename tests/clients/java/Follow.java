import com.google.cloud.bigtable.data.v2.BigtableDataClient;
import com.google.cloud.bigtable.data.v2.BigtableDataSettings;
import com.google.cloud.bigtable.data.v2.models.*;
import com.google.cloud.bigtable.data.v2.stub.metrics.NoopMetricsProvider;
import java.time.Duration;
import java.time.Instant;

/** Prints the changes to table t, with a thread for each partition, until it is killed. */
public class Follow {
  static BigtableDataClient client;

  public static void main(String[] arguments) throws Exception {
    client =
        BigtableDataClient.create(
            BigtableDataSettings.newBuilder()
                .setProjectId("local")
                .setInstanceId("local")
                .setMetricsProvider(NoopMetricsProvider.INSTANCE)
                .disableInternalMetrics()
                .build());
    var now = Instant.now();
    for (var partition : client.generateInitialChangeStreamPartitions("t")) {
      follow(ReadChangeStreamQuery.create("t").streamPartition(partition).startTime(now));
    }
    System.out.println("following");
  }

  static void follow(ReadChangeStreamQuery query) {
    var reader = new Thread(() -> read(query.heartbeatDuration(Duration.ofSeconds(1))));
    reader.setUncaughtExceptionHandler(
        (thread, error) -> {
          error.printStackTrace();
          System.exit(1);
        });
    reader.start();
  }

  static void read(ReadChangeStreamQuery query) {
    for (var record : client.readChangeStream(query)) {
      if (record instanceof ChangeStreamMutation change) {
        var line = new StringBuilder(change.getRowKey().toStringUtf8());
        for (var entry : change.getEntries()) {
          line.append(" ").append(entry instanceof SetCell cell ? cell.getValue().size() : name(entry));
        }
        System.out.println(line);
      } else if (record instanceof CloseStream close) {
        System.out.println("split");
        for (var token : close.getChangeStreamContinuationTokens()) {
          follow(
              ReadChangeStreamQuery.create("t")
                  .streamPartition(token.getPartition())
                  .continuationTokens(java.util.List.of(token)));
        }
      }
    }
  }

  static String name(Entry entry) {
    return entry.getClass().getSuperclass().getSimpleName();
  }
}
