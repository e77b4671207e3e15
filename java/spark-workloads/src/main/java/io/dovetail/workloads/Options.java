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

  /** The items of a value that is separated by commas or spaces. */
  List<String> list(String name) {
    return optional(name).map(value -> List.of(value.split("[,\\s]+"))).orElse(List.of());
  }
}
