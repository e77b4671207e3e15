import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.Map;

/**
 * Lets a test look at a store, and damage it, through the store's own Java client. A command is
 * {@code POST /NAME}. The body holds its arguments, and the reply its results, one to a line.
 */
final class Control {
  interface Command {
    List<String> run(List<String> arguments) throws Exception;
  }

  interface Action {
    void run(List<String> arguments) throws Exception;
  }

  private final HttpServer server;

  Control() throws IOException {
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
  }

  void answer(String name, Command command) {
    server.createContext(
        "/" + name,
        exchange -> {
          String body = new String(exchange.getRequestBody().readAllBytes(), UTF_8);
          int status = 200;
          String reply;
          try {
            reply = String.join("\n", command.run(body.lines().toList()));
          } catch (Exception e) {
            status = 500;
            reply = e.toString();
          }
          exchange.sendResponseHeaders(status, 0);
          exchange.getResponseBody().write(reply.getBytes(UTF_8));
          exchange.close();
        });
  }

  void obey(String name, Action action) {
    answer(
        name,
        arguments -> {
          action.run(arguments);
          return List.of();
        });
  }

  /** Tells scripts/with-java-server that the store is ready, and what to export. */
  void announce(Path folder, String prefix, Map<String, String> variables) throws IOException {
    server.start();
    StringBuilder lines = new StringBuilder();
    lines.append(prefix + "CONTROL=http://127.0.0.1:" + server.getAddress().getPort() + "\n");
    variables.forEach((name, value) -> lines.append(prefix + name + "=" + value + "\n"));
    Files.move(Files.writeString(folder.resolve("ready.part"), lines), folder.resolve("ready"));
  }
}
