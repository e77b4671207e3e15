package io.dovetail.workloads;

import java.io.BufferedReader;
import java.io.BufferedWriter;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;

/**
 * A {@link Worker} in a JVM of its own, with this JVM's options. The two shuffles can then take
 * turns while each stays warm, and neither shapes the other's compiled code or heap.
 */
final class WorkerProcess implements AutoCloseable {
  private final Engine engine;
  private final Process process;
  private final BufferedWriter requests;
  private final BufferedReader output;

  WorkerProcess(Engine engine, Path data) throws IOException {
    List<String> command = new ArrayList<>();
    command.add(Path.of(System.getProperty("java.home"), "bin", "java").toString());
    command.addAll(ManagementFactory.getRuntimeMXBean().getInputArguments());
    command.addAll(List.of("-cp", System.getProperty("java.class.path")));
    command.addAll(List.of(Worker.class.getName(), engine.name(), data.toString()));
    this.engine = engine;
    process = new ProcessBuilder(command).redirectError(ProcessBuilder.Redirect.INHERIT).start();
    requests = process.outputWriter();
    output = process.inputReader();
  }

  /** Runs a job and prints a line about it, which begins with {@code step}. */
  Measurement run(String step, Job job, Worker.Sink sink) throws IOException {
    System.out.printf("%-22s %-12s", step, engine.label());
    System.out.flush();
    requests.write(job + " " + sink + "\n");
    requests.flush();
    Measurement run = awaitReply();
    System.out.printf("%6.1f s %,8.1f MB stored%n", run.seconds(), run.storedMegabytes());
    return run;
  }

  /** A worker stops when its input ends. */
  @Override
  public void close() throws IOException {
    requests.close();
    output.lines().forEach(System.out::println);
    int status = process.onExit().join().exitValue();
    if (status != 0) {
      throw new IOException(engine.label() + " ended with status " + status);
    }
  }

  private Measurement awaitReply() throws IOException {
    for (String line = output.readLine(); line != null; line = output.readLine()) {
      if (line.startsWith(Worker.REPLY_PREFIX)) {
        return Measurement.fromLine(line.substring(Worker.REPLY_PREFIX.length()));
      }
      System.out.println(line);
    }
    throw new IOException(engine.label() + " stopped before the job was done: see above");
  }
}
