package io.dovetail.workloads;

import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Times jobs and TPC queries on each contender, in turns. docs/performance.md has the method. */
public final class Benchmark {
  /** A tiny job's time is all noise unless it runs this many times as often as the others. */
  private static final int TINY_REPEATS = 10;

  private static final double SLOWER = 1.1;
  private static final double SHORT_QUERY_SECONDS = 1;
  private static final int SHORT_QUERY_ROUNDS = 3;

  private interface Step {
    void run() throws IOException;
  }

  private final Options options;
  private final Field field;
  private final Results results;
  private final int rounds;
  private final int queryRounds;
  private final int extraRounds;
  private final double size;
  private final double warmUp;

  private Benchmark(Options options, Field field) throws IOException {
    this.options = options;
    this.field = field;
    results = new Results(options.path("--results"));
    rounds = options.count("--rounds", 1);
    queryRounds = options.count("--query-rounds", 1);
    extraRounds = options.count("--extra-rounds", 0);
    size = options.fraction("--size");
    warmUp = options.fraction("--warm-up");
  }

  public static void main(String[] arguments) throws IOException {
    Options options =
        new Options(
            arguments,
            "--data",
            "--results",
            "--contenders",
            "--executors",
            "--jobs",
            "--queries",
            "--rounds",
            "--query-rounds",
            "--extra-rounds",
            "--size",
            "--warm-up",
            "--conf",
            "--java-flags",
            "--dovetail-conf",
            "--other-conf",
            "--other-jars");
    try (Field field = new Field(options)) {
      for (Step step : new Benchmark(options, field).plan()) {
        step.run();
      }
    }
  }

  /**
   * Reads the whole selection first, so that a mistake in it shows at once. An item such as {@code
   * tiny@stock+cloud} runs on only those of the contenders.
   */
  private List<Step> plan() {
    List<Contender> chosen = options.list("--contenders").stream().map(Contender::named).toList();
    List<Step> steps = new ArrayList<>();
    for (String item : options.list("--jobs")) {
      String[] parts = item.split("@", 2);
      List<Contender> allowed =
          parts.length == 1
              ? chosen
              : Arrays.stream(parts[1].split("\\+")).map(Contender::named).toList();
      List<Contender> contenders = chosen.stream().distinct().filter(allowed::contains).toList();
      List<Step> itemSteps = plan(parts[0], contenders);
      if (!contenders.isEmpty()) {
        steps.addAll(itemSteps);
      }
    }
    if (steps.isEmpty()) {
      throw new IllegalArgumentException("no job has a contender to run on");
    }
    return steps;
  }

  private List<Step> plan(String name, List<Contender> contenders) {
    Optional<QuerySet> set =
        Arrays.stream(QuerySet.values()).filter(each -> each.label().equals(name)).findAny();
    if (set.isPresent()) {
      List<Query> queries = set.get().select(options.list("--queries"));
      return List.of(() -> time(set.get(), queries, contenders));
    }
    return Job.named(name).stream().<Step>map(job -> () -> time(job, contenders)).toList();
  }

  private void time(Job job, List<Contender> contenders) throws IOException {
    field.switchTo(false);
    List<Contender> cold = contenders.stream().filter(each -> !field.hasStarted(each)).toList();
    if (!cold.isEmpty()) {
      field.round("warm-up", Request.warmUp(job, size, warmUp, false), cold);
    }
    field.round("check", Request.warmUp(job, size, warmUp, true), withReference(contenders));
    Request request = Request.whole(job, size);
    int repeats = job.isTiny() ? TINY_REPEATS : 1;
    for (int round = 2; round < 2 * repeats; round++) {
      field.round(null, request, contenders);
    }
    for (int round = 1; round <= rounds * repeats; round++) {
      String step = round % repeats == 0 ? "round " + round : null;
      results.append(request, false, field.round(step, request, contenders));
    }
  }

  /** Stock Spark checks a job even if it is not timed on it, unless it was left out altogether. */
  private List<Contender> withReference(List<Contender> contenders) {
    List<Contender> all = new ArrayList<>(contenders);
    if (!all.contains(Contender.STOCK)
        && options.list("--contenders").contains(Contender.STOCK.label())) {
      all.add(Contender.STOCK);
    }
    return all;
  }

  /**
   * The warm-up runs an even spread of the queries. The first timed run of the others includes
   * compiling their generated code, for every contender alike.
   */
  private void time(QuerySet set, List<Query> queries, List<Contender> contenders)
      throws IOException {
    field.switchTo(true);
    int warmUps = (int) Math.ceil(queries.size() * warmUp);
    for (int i = 0; i < warmUps; i++) {
      Query query = queries.get((2 * i + 1) * queries.size() / (2 * warmUps));
      field.round("warm-up", Request.of(set, query), contenders);
    }
    for (Query query : queries) {
      time(Request.of(set, query), contenders);
    }
  }

  private void time(Request query, List<Contender> contenders) throws IOException {
    List<Map<Contender, Measurement>> done = new ArrayList<>();
    while (done.size() < queryRounds
        || done.size() < queryRounds + extraRounds && needsAnotherRound(done, queryRounds)) {
      boolean extra = done.size() >= queryRounds;
      String step = (extra ? "extra " : "round ") + (done.size() + 1);
      done.add(field.round(step, query, contenders));
      results.append(query, extra, done.get(done.size() - 1));
    }
  }

  /**
   * A query gets extra rounds, two at a time, while Dovetail's median is over 10% above stock's.
   * One that takes stock under a second gets three rounds at least.
   */
  static boolean needsAnotherRound(List<Map<Contender, Measurement>> done, int planned) {
    Contender own = done.get(0).containsKey(Contender.CLOUD) ? Contender.CLOUD : Contender.LOCAL;
    if (!done.get(0).keySet().containsAll(List.of(Contender.STOCK, own))) {
      return false;
    }
    double stock = median(done, Contender.STOCK);
    return (done.size() - planned) % 2 == 1
        || median(done, own) > SLOWER * stock
        || stock < SHORT_QUERY_SECONDS && done.size() < SHORT_QUERY_ROUNDS;
  }

  private static double median(List<Map<Contender, Measurement>> rounds, Contender contender) {
    double[] times =
        rounds.stream().mapToDouble(round -> round.get(contender).seconds()).sorted().toArray();
    return (times[(times.length - 1) / 2] + times[times.length / 2]) / 2;
  }
}
