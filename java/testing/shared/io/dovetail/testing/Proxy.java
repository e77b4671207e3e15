package io.dovetail.testing;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.dovetail.testing.Spoiler.Fault;
import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Stands between an engine and a store on loopback. It records each request, and can delay, hold or
 * spoil it. It changes no byte of the others, so signatures stay valid.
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
  private static final String UNAVAILABLE =
      "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

  private final ServerSocket listener = new ServerSocket(0, 512, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final List<Request> requests = new ArrayList<>();
  private final int storePort;
  private volatile Gate gate = request -> {};
  private volatile Spoiler spoiler;

  public Proxy(TestStore store) throws IOException {
    storePort = store.port();
    threads.submit(this::accept);
  }

  public int port() {
    return listener.getLocalPort();
  }

  public void setGate(Gate gate) {
    this.gate = gate;
  }

  public void setSpoiler(Spoiler spoiler) {
    this.spoiler = spoiler;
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
      pump(client, store, () -> sendRequests(client, store.getOutputStream()));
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

  private Void sendRequests(Socket client, OutputStream store) throws Exception {
    InputStream in = new BufferedInputStream(client.getInputStream());
    while (true) {
      String head = readHead(in);
      Request request = parse(head.toLowerCase(Locale.ROOT));
      record(request);
      gate.pass(request);
      Fault fault = spoiler == null ? null : spoiler.choose(head, request.bodyBytes() > 0);
      if (fault != null) {
        sendSpoilt(head, in.readNBytes((int) request.bodyBytes()), fault, client.getOutputStream());
        return null;
      }
      store.write(head.getBytes(ISO_8859_1));
      copy(in, store, request.bodyBytes());
    }
  }

  /** On a connection of its own, so that the store's reply ends where its stream does. */
  private void sendSpoilt(String head, byte[] body, Fault fault, OutputStream client)
      throws IOException {
    if (fault == Fault.STATUS_503) {
      client.write(UNAVAILABLE.getBytes(ISO_8859_1));
      return;
    }
    try (Socket store = new Socket(InetAddress.getLoopbackAddress(), storePort)) {
      String closing = head.substring(0, head.length() - 2) + "Connection: close\r\n\r\n";
      store.getOutputStream().write(closing.getBytes(ISO_8859_1));
      store.getOutputStream().write(spoiler.requestBody(body, fault));
      if (fault == Fault.CUT_REQUEST) {
        return;
      }
      InputStream reply = new BufferedInputStream(store.getInputStream());
      byte[] replyHead = readHead(reply).getBytes(ISO_8859_1);
      byte[] replyBody = reply.readAllBytes();
      if (fault != Fault.LOST_REPLY) {
        boolean onlyHead = fault == Fault.CUT_REPLY && replyBody.length == 0;
        client.write(replyHead, 0, onlyHead ? replyHead.length / 2 : replyHead.length);
        client.write(spoiler.replyBody(replyBody, fault));
      }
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
