package io.dovetail.testing;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Random;
import java.util.regex.Pattern;

/**
 * Chooses how a {@link Proxy} spoils one request in ten. It counts each kind of request apart and
 * starts with the first, so that rare kinds are hit too.
 */
public final class Spoiler {
  public enum Fault {
    /** The store acts, and the client never hears. */
    LOST_REPLY,
    FLIPPED_REQUEST,
    FLIPPED_REPLY,
    CUT_REPLY,
    CUT_REQUEST,
    STATUS_503
  }

  public record Spoilt(String kind, Fault fault) {}

  private final Random random = new Random(1);
  private final List<String> kinds = new ArrayList<>();
  private final List<Spoilt> spoilt = new ArrayList<>();

  public synchronized int requests() {
    return kinds.size();
  }

  public synchronized List<Spoilt> spoilt() {
    return List.copyOf(spoilt);
  }

  byte[] requestBody(byte[] body, Fault fault) {
    return spoil(body, fault, Fault.CUT_REQUEST, Fault.FLIPPED_REQUEST);
  }

  byte[] replyBody(byte[] body, Fault fault) {
    return spoil(body, fault, Fault.CUT_REPLY, Fault.FLIPPED_REPLY);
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
  synchronized Fault choose(String head, boolean hasBody) {
    String kind = kind(head);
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
}
