package io.dovetail.testing;

import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/** Runs {@code dovetail replay}, as {@code make trace-command} builds it. */
public final class Replay {
  private Replay() {}

  /** What it prints, which it must do with exit code 0. Settings may have an engine's prefix. */
  public static String print(Map<String, String> settings, String... arguments)
      throws IOException, InterruptedException {
    List<String> command = new ArrayList<>();
    command.add(System.getProperty("dovetail.top") + "/target/debug/dovetail");
    command.add("replay");
    command.addAll(List.of(arguments));
    settings.forEach((name, value) -> command.add("--set=" + name + "=" + value));
    Process process = new ProcessBuilder(command).redirectErrorStream(true).start();
    String printed = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
    if (process.waitFor() != 0) {
      throw new AssertionError(printed);
    }
    return printed;
  }
}
