package io.dovetail.suites;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.regex.Pattern;
import org.scalatest.events.Summary;
import org.scalatest.tools.Runner;

/**
 * Runs Spark's suites on the shuffle manager that {@code -Dspark.shuffle.manager} names.
 *
 * <p>The arguments are the list's file, a regular expression to find in the names of tests, and the
 * short names of suites (none for all).
 */
public final class SuiteRunner {
  private static final String LAYOUT = "%-30s %6s %6s %8s %16s %9s";

  private final Pattern testFilter;
  private final List<String> report = new ArrayList<>();
  private boolean failed;

  private SuiteRunner(Pattern testFilter) {
    this.testFilter = testFilter;
  }

  public static void main(String[] arguments) throws IOException, ReflectiveOperationException {
    List<SuiteEntry> suites =
        select(
            SuiteEntry.readAll(Path.of(arguments[0])),
            List.of(arguments).subList(2, arguments.length));
    Path root = Files.createTempDirectory("dovetail-root").toAbsolutePath();
    System.setProperty("spark.shuffle.dovetail.root", root.toString());
    // A slow root gets uploads behind their tasks, and copies.
    System.setProperty("spark.shuffle.dovetail.cost.latency", "30ms");
    System.setProperty("spark.extraListeners", ManagerWitness.class.getName());

    SuiteRunner runner = new SuiteRunner(Pattern.compile(arguments[1]));
    for (SuiteEntry suite : suites) {
      runner.run(suite);
    }
    System.out.println(
        LAYOUT.formatted("suite", "passed", "failed", "excluded", "skipped by Spark", "map tasks"));
    runner.report.forEach(System.out::println);
    boolean rootWasEmpty = root.toFile().delete();
    if (!rootWasEmpty) {
      System.out.println("FAILED: something was left in the root, " + root);
    }
    System.exit(runner.failed || !rootWasEmpty ? 1 : 0);
  }

  private static List<SuiteEntry> select(List<SuiteEntry> all, List<String> names) {
    List<String> known = all.stream().map(SuiteEntry::name).toList();
    if (!known.containsAll(names)) {
      throw new IllegalArgumentException("not all of " + names + " are among the suites " + known);
    }
    return all.stream().filter(suite -> names.isEmpty() || names.contains(suite.name())).toList();
  }

  private void run(SuiteEntry suite) throws ReflectiveOperationException {
    List<String> tests = suite.includedTests().stream().filter(testFilter.asPredicate()).toList();
    if (tests.isEmpty()) {
      fail("no test of " + suite.name() + " matches " + testFilter);
      return;
    }
    List<String> arguments =
        new ArrayList<>(List.of("-oWDS", "-C", Tally.class.getName(), "-s", suite.className()));
    tests.forEach(test -> arguments.addAll(List.of("-t", test)));
    failed |= !Runner.run(arguments.toArray(String[]::new));

    Summary summary = Tally.take();
    int passed = summary.testsSucceededCount();
    int skipped = summary.testsIgnoredCount() + summary.testsCanceledCount();
    long maps = ManagerWitness.takeMapTasks();
    report.add(
        LAYOUT.formatted(
            suite.name(),
            passed,
            summary.testsFailedCount(),
            suite.excluded().size(),
            skipped,
            maps));
    if (passed + summary.testsFailedCount() + skipped != tests.size()) {
      fail(suite.name() + " did not report on all of its " + tests.size() + " tests");
    }
    if (maps == 0) {
      fail(suite.name() + " ran no map task on the shuffle manager");
    }
  }

  private void fail(String problem) {
    report.add("FAILED: " + problem);
    failed = true;
  }
}
