package io.dovetail.workloads;

import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;

/** Command-line options of the form {@code --name=value}. An empty value counts as absent. */
final class Options {
  private final Map<String, String> values = new HashMap<>();

  Options(String[] arguments, String... known) {
    for (String argument : arguments) {
      String[] parts = argument.split("=", 2);
      if (parts.length != 2 || !List.of(known).contains(parts[0])) {
        throw new IllegalArgumentException(
            "cannot use '" + argument + "': expected NAME=VALUE with one of " + List.of(known));
      }
      if (!parts[1].isBlank()) {
        values.put(parts[0], parts[1].strip());
      }
    }
  }

  Optional<String> optional(String name) {
    return Optional.ofNullable(values.get(name));
  }

  String text(String name) {
    return optional(name).orElseThrow(() -> new IllegalArgumentException(name + " is required"));
  }

  Path path(String name) {
    return Path.of(text(name)).toAbsolutePath();
  }

  int count(String name, int least) {
    String text = text(name);
    if (!text.matches("\\d{1,6}") || Integer.parseInt(text) < least) {
      throw new IllegalArgumentException(
          name + " is a whole number from " + least + ", not " + text);
    }
    return Integer.parseInt(text);
  }

  double fraction(String name) {
    String text = text(name);
    double value = text.matches("\\d*\\.?\\d+") ? Double.parseDouble(text) : 0;
    if (value <= 0 || value > 1) {
      throw new IllegalArgumentException(name + " is above 0 and at most 1, not " + text);
    }
    return value;
  }

  /** The items of a value that is separated by spaces alone. */
  List<String> words(String name) {
    return optional(name).map(value -> List.of(value.split("\\s+"))).orElse(List.of());
  }

  /** The words of a value, each of the form {@code key=value}. */
  Map<String, String> settings(String name) {
    Map<String, String> settings = new HashMap<>();
    for (String word : words(name)) {
      String[] parts = word.split("=", 2);
      if (parts.length != 2) {
        throw new IllegalArgumentException(name + " holds KEY=VALUE pairs, not '" + word + "'");
      }
      settings.put(parts[0], parts[1]);
    }
    return settings;
  }

  /** The items of a value that is separated by commas or spaces. */
  List<String> list(String name) {
    return optional(name).map(value -> List.of(value.split("[,\\s]+"))).orElse(List.of());
  }
}
