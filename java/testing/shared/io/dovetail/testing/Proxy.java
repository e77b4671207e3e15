package io.dovetail.testing;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Stands between an engine and MinIO on loopback. It records each request, and can delay or hold
 * it. It changes no byte, so signatures stay valid.
 */
public final class Proxy implements AutoCloseable {
  public enum Kind {
    /** Also the calls that start and complete a multipart upload. */
    PUT,
    GET,
    LIST,
    DELETE
  }

  /** The head is in lower case. */
  public record Request(Kind kind, String head, long bodyBytes) {
    /** Unlike Trino's coordinator's read of an index, which asks for an object's last bytes. */
    public boolean readsPages() {
      return kind == Kind.GET && !head.contains("range: bytes=-");
    }
  }

  /** Runs before a request is passed on. */
  public interface Gate {
    void pass(Request request) throws InterruptedException;
  }

  private static final Pattern LENGTH = Pattern.compile("\r\ncontent-length: *(\\d+)");

  private final ServerSocket listener = new ServerSocket(0, 512, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final List<Request> requests = new ArrayList<>();
  private final int storePort;
  private volatile Gate gate = request -> {};

  public Proxy(int storePort) throws IOException {
    this.storePort = storePort;
    threads.submit(this::accept);
  }

  public int port() {
    return listener.getLocalPort();
  }

  public void setGate(Gate gate) {
    this.gate = gate;
  }

  /** The requests since the last call. */
  public synchronized List<Request> takeRequests() {
    List<Request> taken = List.copyOf(requests);
    requests.clear();
    return taken;
  }

  public static long uploadedBytes(List<Request> requests) {
    return requests.stream().mapToLong(Request::bodyBytes).sum();
  }

  private synchronized void record(Request request) {
    requests.add(request);
  }

  private Void accept() throws IOException {
    while (true) {
      Socket client = listener.accept();
      Socket store = new Socket(InetAddress.getLoopbackAddress(), storePort);
      client.setTcpNoDelay(true);
      store.setTcpNoDelay(true);
      pump(client, store, () -> sendRequests(client.getInputStream(), store.getOutputStream()));
      pump(
          client,
          store,
          () -> copy(store.getInputStream(), client.getOutputStream(), Long.MAX_VALUE));
    }
  }

  /** When either direction ends, for any reason, so does the connection. */
  private void pump(Socket client, Socket store, Callable<Void> direction) {
    threads.submit(
        () -> {
          try (client;
              store) {
            return direction.call();
          }
        });
  }

  private Void sendRequests(InputStream client, OutputStream store) throws Exception {
    InputStream in = new BufferedInputStream(client);
    while (true) {
      String head = readHead(in);
      Request request = parse(head.toLowerCase(Locale.ROOT));
      record(request);
      gate.pass(request);
      store.write(head.getBytes(StandardCharsets.ISO_8859_1));
      copy(in, store, request.bodyBytes());
    }
  }

  private static String readHead(InputStream in) throws IOException {
    StringBuilder head = new StringBuilder();
    for (int lastFour = 0; lastFour != 0x0d0a0d0a; ) {
      int next = in.read();
      if (next < 0) {
        throw new EOFException();
      }
      head.append((char) next);
      lastFour = lastFour << 8 | next;
    }
    return head.toString();
  }

  /** S3 requires a length on every body. */
  private static Request parse(String head) {
    String line = head.substring(0, head.indexOf('\r'));
    Kind kind;
    if (line.startsWith("delete ") || line.contains("?delete")) {
      kind = Kind.DELETE;
    } else if (line.startsWith("put ") || line.startsWith("post ")) {
      kind = Kind.PUT;
    } else {
      kind = line.contains("prefix=") ? Kind.LIST : Kind.GET;
    }
    Matcher length = LENGTH.matcher(head);
    return new Request(kind, head, length.find() ? Long.parseLong(length.group(1)) : 0);
  }

  private static Void copy(InputStream in, OutputStream out, long bytes) throws IOException {
    byte[] buffer = new byte[(int) Math.min(bytes, 128 << 10)];
    for (long left = bytes; left > 0; ) {
      int read = in.read(buffer, 0, (int) Math.min(left, buffer.length));
      if (read < 0) {
        throw new EOFException();
      }
      out.write(buffer, 0, read);
      left -= read;
    }
    return null;
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
  }
}
