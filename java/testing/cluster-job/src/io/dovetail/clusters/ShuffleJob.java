package io.dovetail.clusters;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.net.Socket;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.spark.SparkConf;
import org.apache.spark.SparkExecutorInfo;
import org.apache.spark.api.java.JavaSparkContext;

/**
 * The application that the cluster tests submit. Its arguments, and those of its commands, are
 * NAME=VALUE. {@link CheckedShuffle} lists those that shape a shuffle.
 *
 * <p>With {@code control=HOST:PORT}, the driver connects there, and answers each of the lines
 * {@code map}, {@code reduce}, {@code drop}, {@code executors}, {@code heaps} and {@code stop} with
 * a line of JSON. Otherwise it runs {@code rounds} shuffles, {@code pause} milliseconds apart. It
 * prints each outcome too.
 */
public final class ShuffleJob {
  private final JavaSparkContext spark =
      new JavaSparkContext(new SparkConf().setIfMissing("spark.app.name", "shuffle-job"));
  private CheckedShuffle shuffle;

  public static void main(String[] arguments) throws Exception {
    Map<String, String> options = parse(Map.of(), List.of(arguments));
    ShuffleJob job = new ShuffleJob();
    try {
      if (options.containsKey("control")) {
        job.obey(options);
      } else {
        job.loop(options);
      }
    } finally {
      job.spark.stop();
    }
  }

  private void loop(Map<String, String> options) throws Exception {
    for (int left = Integer.parseInt(options.getOrDefault("rounds", "1")); left > 0; left--) {
      run("map", options);
      Thread.sleep(Long.parseLong(options.getOrDefault("pause", "0")));
      print(run("reduce", options));
    }
  }

  private void obey(Map<String, String> options) throws Exception {
    String[] address = options.get("control").split(":");
    try (Socket socket = new Socket(address[0], Integer.parseInt(address[1]))) {
      var commands = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
      var replies = new PrintStream(socket.getOutputStream(), true, UTF_8);
      String attempt = String.valueOf(spark.sc().applicationAttemptId().getOrElse(() -> ""));
      replies.println(print(Map.of("application", spark.sc().applicationId(), "attempt", attempt)));
      for (String line; !spark.sc().isStopped() && (line = commands.readLine()) != null; ) {
        List<String> words = List.of(line.split(" "));
        try {
          replies.println(print(run(words.get(0), parse(options, words.subList(1, words.size())))));
        } catch (Exception failure) {
          failure.printStackTrace();
          replies.println(print(Map.of("error", failure + ", caused by " + failure.getCause())));
        }
      }
    }
  }

  private Map<String, Object> run(String command, Map<String, String> options) throws Exception {
    switch (command) {
      case "map":
        drop();
        shuffle = new CheckedShuffle(spark, options);
        return shuffle.map();
      case "reduce":
        return shuffle.reduce(options);
      case "drop":
        drop();
        return Map.of("dropped", true);
      case "executors":
        // The driver is among them.
        List<String> hosts =
            Stream.of(spark.sc().statusTracker().getExecutorInfos())
                .map(SparkExecutorInfo::host)
                .toList();
        return Map.of("executors", hosts.size() - 1, "hosts", hosts);
      case "heaps":
        return Heaps.byHost(spark);
      case "stop":
        spark.stop();
        return Map.of("stopped", true);
      default:
        throw new IllegalArgumentException("No such command: " + command);
    }
  }

  private void drop() {
    if (shuffle != null) {
      shuffle.drop();
      shuffle = null;
    }
  }

  private static Map<String, String> parse(Map<String, String> defaults, List<String> words) {
    Map<String, String> options = new HashMap<>(defaults);
    words.forEach(word -> options.put(word.split("=")[0], word.split("=")[1]));
    return options;
  }

  private static String print(Map<String, Object> outcome) throws Exception {
    String json = new ObjectMapper().writeValueAsString(outcome);
    System.out.println("SHUFFLE-JOB " + json);
    return json;
  }
}
