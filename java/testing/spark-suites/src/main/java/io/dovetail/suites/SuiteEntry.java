package io.dovetail.suites;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import org.scalatest.Suite;

/** A suite from suites.txt, with the names of the tests that are excluded from it. */
record SuiteEntry(String className, List<String> excluded) {
  static List<SuiteEntry> readAll(Path file) throws IOException {
    List<SuiteEntry> entries = new ArrayList<>();
    Iterator<String> lines =
        Files.readAllLines(file).stream()
            .map(String::strip)
            .filter(line -> !line.isEmpty() && !line.startsWith("#"))
            .iterator();
    while (lines.hasNext()) {
      String line = lines.next();
      String rest = line.substring(line.indexOf(' ') + 1);
      if (line.startsWith("suite ")) {
        entries.add(new SuiteEntry(rest, new ArrayList<>()));
      } else if (!line.startsWith("exclude ") || entries.isEmpty()) {
        throw new IllegalArgumentException(file + ": unexpected line: " + line);
      } else if (lines.hasNext() && lines.next().startsWith("because ")) {
        entries.get(entries.size() - 1).excluded.add(rest);
      } else {
        throw new IllegalArgumentException(file + ": no `because` line follows: " + line);
      }
    }
    return entries;
  }

  String name() {
    return className.substring(className.lastIndexOf('.') + 1);
  }

  List<String> includedTests() throws ReflectiveOperationException {
    Suite suite = Class.forName(className).asSubclass(Suite.class).getConstructor().newInstance();
    List<String> tests = new ArrayList<>();
    suite.testNames().foreach(tests::add);
    for (String test : excluded) {
      if (!tests.remove(test)) {
        throw new IllegalArgumentException(name() + " has no test to exclude named: " + test);
      }
    }
    return tests;
  }
}
