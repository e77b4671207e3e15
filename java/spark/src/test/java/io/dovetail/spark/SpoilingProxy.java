package io.dovetail.spark;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import java.io.BufferedInputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Stands before a store on loopback, and spoils one request in ten. It counts each kind of request
 * apart and starts with the first, so that rare kinds are hit too.
 */
final class SpoilingProxy implements AutoCloseable {
  enum Fault {
    /** The store acts, and the client never hears. */
    LOST_REPLY,
    FLIPPED_REQUEST,
    FLIPPED_REPLY,
    CUT_REPLY,
    CUT_REQUEST,
    STATUS_503
  }

  record Spoilt(String kind, Fault fault) {}

  private static final Pattern LENGTH = Pattern.compile("(?i)\r\ncontent-length: *(\\d+)");
  private static final String UNAVAILABLE =
      "HTTP/1.1 503 Service Unavailable\r\nContent-Length: 0\r\nConnection: close\r\n\r\n";

  private final ServerSocket listener = new ServerSocket(0, 512, InetAddress.getLoopbackAddress());
  private final ExecutorService threads = Executors.newCachedThreadPool();
  private final int storePort;
  private final Random random = new Random(1);
  private final List<String> kinds = new ArrayList<>();
  private final List<Spoilt> spoilt = new ArrayList<>();

  SpoilingProxy(int storePort) throws IOException {
    this.storePort = storePort;
    threads.submit(this::accept);
  }

  int port() {
    return listener.getLocalPort();
  }

  synchronized int requests() {
    return kinds.size();
  }

  synchronized List<Spoilt> spoilt() {
    return List.copyOf(spoilt);
  }

  private Void accept() throws IOException {
    while (true) {
      Socket client = listener.accept();
      threads.submit(
          () -> {
            try (client) {
              serve(new BufferedInputStream(client.getInputStream()), client.getOutputStream());
              return null;
            }
          });
    }
  }

  /** One request to a connection, so that the store's reply ends where its stream does. */
  private void serve(InputStream in, OutputStream out) throws IOException {
    String head = readHead(in);
    Matcher length = LENGTH.matcher(head);
    int bytes = length.find() ? Integer.parseInt(length.group(1)) : 0;
    byte[] body = in.readNBytes(bytes);
    if (body.length < bytes) {
      return;
    }
    Fault fault = choose(kind(head), bytes > 0);
    if (fault == Fault.STATUS_503) {
      out.write(UNAVAILABLE.getBytes(ISO_8859_1));
      return;
    }
    try (Socket store = new Socket(InetAddress.getLoopbackAddress(), storePort)) {
      String closing = head.substring(0, head.length() - 2) + "Connection: close\r\n\r\n";
      store.getOutputStream().write(closing.getBytes(ISO_8859_1));
      store.getOutputStream().write(spoil(body, fault, Fault.CUT_REQUEST, Fault.FLIPPED_REQUEST));
      if (fault == Fault.CUT_REQUEST) {
        return;
      }
      InputStream reply = new BufferedInputStream(store.getInputStream());
      byte[] replyHead = readHead(reply).getBytes(ISO_8859_1);
      byte[] replyBody = reply.readAllBytes();
      if (fault != Fault.LOST_REPLY) {
        boolean onlyHead = fault == Fault.CUT_REPLY && replyBody.length == 0;
        out.write(replyHead, 0, onlyHead ? replyHead.length / 2 : replyHead.length);
        out.write(spoil(replyBody, fault, Fault.CUT_REPLY, Fault.FLIPPED_REPLY));
      }
    }
  }

  private byte[] spoil(byte[] body, Fault fault, Fault cut, Fault flip) {
    if (body.length > 0 && fault == cut) {
      return Arrays.copyOf(body, body.length / 2);
    }
    if (body.length > 0 && fault == flip) {
      body[random.nextInt(body.length)] ^= (byte) (1 << random.nextInt(8));
    }
    return body;
  }

  /** The fault that this kind of request has had least, or null for nine requests in ten. */
  private synchronized Fault choose(String kind, boolean hasBody) {
    kinds.add(kind);
    if (Collections.frequency(kinds, kind) % 10 != 1) {
      return null;
    }
    Fault fault =
        Arrays.stream(Fault.values())
            .filter(some -> hasBody || some != Fault.CUT_REQUEST && some != Fault.FLIPPED_REQUEST)
            // No store gives a checksum for its XML replies, so no client could see a flip there.
            .filter(some -> some != Fault.FLIPPED_REPLY || kind.equals("GET"))
            .min(
                Comparator.comparing(some -> Collections.frequency(spoilt, new Spoilt(kind, some))))
            .orElseThrow();
    spoilt.add(new Spoilt(kind, fault));
    return fault;
  }

  /** The method, and the words of the query that tell one call from another. */
  private static String kind(String head) {
    String[] line = head.split(" ", 3);
    StringBuilder kind = new StringBuilder(line[0]);
    Pattern.compile("[?&](partNumber|uploadId|uploads|delete|list-type|comp=\\w+)")
        .matcher(line[1])
        .results()
        .forEach(word -> kind.append(' ').append(word.group(1)));
    return kind.toString();
  }

  private static String readHead(InputStream in) throws IOException {
    StringBuilder head = new StringBuilder();
    while (head.indexOf("\r\n\r\n", Math.max(0, head.length() - 4)) < 0) {
      int next = in.read();
      if (next < 0) {
        throw new EOFException();
      }
      head.append((char) next);
    }
    return head.toString();
  }

  @Override
  public void close() throws IOException {
    listener.close();
    threads.shutdownNow();
  }
}
