package io.dovetail.workloads;

import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.File;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * A {@link Worker} in a JVM of its own, with this JVM's options. Contenders can then take turns
 * while each stays warm, and none shapes another's compiled code or heap. Between its turns a
 * worker is stopped with its executors, so that their compilers and collectors take no time from
 * the next one.
 */
final class WorkerProcess implements AutoCloseable {
  /** What is added to a worker's JVM flags, the front of its class path, and its settings. */
  record Extras(List<String> javaFlags, List<String> jars, Map<String, String> settings) {
    static final Extras NONE = new Extras(List.of(), List.of(), Map.of());
  }

  private final Contender contender;
  private final Process process;
  private final BufferedWriter requests;
  private final BufferedReader output;

  WorkerProcess(Contender contender, Path data, Extras extras) throws IOException {
    List<String> classPath = new ArrayList<>(extras.jars());
    classPath.add(System.getProperty("java.class.path"));
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    extras.javaFlags().forEach(flag -> command.add(flag.replace("{contender}", contender.label())));
    command.addAll(List.of("-cp", String.join(File.pathSeparator, classPath)));
    command.addAll(List.of(Worker.class.getName(), contender.name(), data.toString()));
    extras.settings().forEach((key, value) -> command.add(key + "=" + value));
    this.contender = contender;
    process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    requests = process.outputWriter();
    output = process.inputReader();
    // A stopped process would not notice an interrupt, or the end of its input.
    Runtime.getRuntime().addShutdownHook(new Thread(() -> signal("CONT")));
  }

  long pid() {
    return process.pid();
  }

  Measurement run(Request request) throws IOException {
    signal("CONT");
    requests.write(Worker.JSON.writeValueAsString(request) + "\n");
    requests.flush();
    Measurement run = awaitReply();
    signal("STOP");
    return run;
  }

  /** A worker ends when its input does. */
  @Override
  public void close() throws IOException {
    signal("CONT");
    requests.close();
    output.lines().forEach(System.out::println);
    int status = process.onExit().join().exitValue();
    if (status != 0) {
      throw new IOException(contender.label() + " ended with status " + status);
    }
  }

  private Measurement awaitReply() throws IOException {
    for (String line = output.readLine(); line != null; line = output.readLine()) {
      if (line.startsWith(Worker.REPLY_PREFIX)) {
        return Worker.JSON.readValue(
            line.substring(Worker.REPLY_PREFIX.length()), Measurement.class);
      }
      System.out.println(line);
    }
    throw new IOException(contender.label() + " ended before the job was done: see above");
  }

  private void signal(String name) {
    if (process.isAlive()) {
      try {
        StringBuilder command = new StringBuilder("kill -" + name + " " + process.pid());
        process.descendants().forEach(child -> command.append(' ').append(child.pid()));
        new ProcessBuilder("sh", "-c", command.toString()).inheritIO().start().onExit().join();
      } catch (IOException e) {
        throw new UncheckedIOException(e);
      }
    }
  }
}
