package io.dovetail;

import java.nio.charset.StandardCharsets;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.OptionalInt;

/** A failure. Each subclass says what the caller should do next. Messages hold no secrets. */
public abstract class DovetailException extends RuntimeException {
  private static final long serialVersionUID = 1;

  private final int shuffle;
  private final MapAttempt output;

  private DovetailException(String message, int shuffle, MapAttempt output) {
    super(message);
    this.shuffle = shuffle;
    this.output = output;
  }

  /**
   * The map whose output the failure concerns, if any. The attempt is 0 for a map that has no
   * registered output.
   */
  public final Optional<MapAttempt> output() {
    return Optional.ofNullable(output);
  }

  /** The id of the shuffle that {@link #output} belongs to. */
  public final OptionalInt shuffle() {
    return output == null ? OptionalInt.empty() : OptionalInt.of(shuffle);
  }

  /**
   * Called by the native library. Spaces separate the settings, and a negative map stands for none.
   */
  static DovetailException of(
      int kind, byte[] utf8Message, byte[] utf8Settings, int shuffle, int map, long attempt) {
    String message = new String(utf8Message, StandardCharsets.UTF_8);
    MapAttempt output = map < 0 ? null : new MapAttempt(map, attempt);
    switch (kind) {
      case 1:
        return new InvalidArgument(
            message, new String(utf8Settings, StandardCharsets.UTF_8), shuffle, output);
      case 2:
        return new AccessDenied(message, shuffle, output);
      case 3:
        return new Unavailable(message, shuffle, output);
      case 4:
        return new OutputLost(message, shuffle, output);
      case 5:
        return new OutputCorrupt(message, shuffle, output);
      case 6:
        return new LimitExceeded(message, shuffle, output);
      case 7:
        return new Cancelled(message, shuffle, output);
      default:
        return new Internal(message, shuffle, output);
    }
  }

  static DovetailException invalid(String message) {
    return inSetting("", message);
  }

  static DovetailException inSetting(String name, String message) {
    return new InvalidArgument(message, name, 0, null);
  }

  static DovetailException limit(String message) {
    return new LimitExceeded(message, 0, null);
  }

  static DovetailException cancelled(String message) {
    return new Cancelled(message, 0, null);
  }

  /** An argument or setting is wrong, or the handle is closed. Correct the call. */
  public static final class InvalidArgument extends DovetailException {
    private static final long serialVersionUID = 1;

    private final String settings;

    private InvalidArgument(String message, String settings, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
      this.settings = settings;
    }

    /** The names of the settings at fault, if any, with no engine's prefix. */
    public List<String> settings() {
      return settings.isEmpty() ? Collections.emptyList() : Arrays.asList(settings.split(" "));
    }
  }

  /** The store refused the credentials, or the encryption key is wrong. Correct them. */
  public static final class AccessDenied extends DovetailException {
    private static final long serialVersionUID = 1;

    private AccessDenied(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** The store or the spill folder kept failing. No data is lost: retry the task. */
  public static final class Unavailable extends DovetailException {
    private static final long serialVersionUID = 1;

    private Unavailable(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** A map's output is gone. Run the map that {@link #output} names again. */
  public static final class OutputLost extends DovetailException {
    private static final long serialVersionUID = 1;

    private OutputLost(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** A map's output is cut or damaged. Run the map that {@link #output} names again. */
  public static final class OutputCorrupt extends DovetailException {
    private static final long serialVersionUID = 1;

    private OutputCorrupt(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** A stated limit was passed. The same input would fail again. */
  public static final class LimitExceeded extends DovetailException {
    private static final long serialVersionUID = 1;

    private LimitExceeded(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** The call was cancelled or interrupted, or its writer aborted. The data is not at fault. */
  public static final class Cancelled extends DovetailException {
    private static final long serialVersionUID = 1;

    private Cancelled(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }

  /** A fault in Dovetail. The handle can only be closed. */
  public static final class Internal extends DovetailException {
    private static final long serialVersionUID = 1;

    private Internal(String message, int shuffle, MapAttempt output) {
      super(message, shuffle, output);
    }
  }
}
