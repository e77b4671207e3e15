package io.dovetail.trino;

import io.dovetail.DovetailException;
import io.trino.spi.ErrorCode;
import io.trino.spi.ErrorCodeSupplier;
import io.trino.spi.ErrorType;
import io.trino.spi.StandardErrorCode;
import io.trino.spi.TrinoException;
import java.util.Arrays;

/** Gives failures their Trino error codes. None is a user error, so Trino may retry the task. */
final class Errors {
  /** Plugins number their codes in blocks of 65,536. This block is "DV". */
  private static final int FIRST_CODE = 0x4456_0000;

  private static final ErrorCodeSupplier LOST = unrecoverable(own(0, "DOVETAIL_DATA_LOST"));
  private static final ErrorCodeSupplier CORRUPT = unrecoverable(own(1, "DOVETAIL_DATA_CORRUPT"));
  private static final ErrorCodeSupplier UNAVAILABLE = own(2, "DOVETAIL_STORE_UNAVAILABLE");
  private static final ErrorCodeSupplier DENIED = own(3, "DOVETAIL_ACCESS_DENIED");

  /**
   * A worker cannot ask the coordinator what it sees, so its first output is the test of a folder:
   * the coordinator looks for each as soon as its task has finished.
   */
  private static final String UNSHARED_FOLDER =
      ". Its task did write it, so unless it was deleted, the root folder is not shared between the"
          + " nodes. Mount one shared file system at that path on every node, or set"
          + " exchange.dovetail.root to a store's URL";

  private Errors() {}

  /** The message says what was being done, then the library's cause, which names the object. */
  static TrinoException translate(String doing, Throwable error) {
    Throwable cause = Futures.unwrap(error);
    if (cause instanceof TrinoException translated) {
      return translated;
    }
    String reason = cause instanceof DovetailException ? cause.getMessage() : cause.toString();
    if (cause instanceof DovetailException.OutputLost && reason.contains(" file:///")) {
      reason += UNSHARED_FOLDER;
    }
    return new TrinoException(code(cause), "Dovetail could not " + doing + ": " + reason, cause);
  }

  static TrinoException lost(String message) {
    return new TrinoException(LOST, message, null);
  }

  private static ErrorCodeSupplier code(Throwable cause) {
    if (cause instanceof DovetailException.OutputLost) {
      return LOST;
    } else if (cause instanceof DovetailException.OutputCorrupt) {
      return CORRUPT;
    } else if (cause instanceof DovetailException.Unavailable) {
      return UNAVAILABLE;
    } else if (cause instanceof DovetailException.AccessDenied) {
      return DENIED;
    }
    return StandardErrorCode.GENERIC_INTERNAL_ERROR;
  }

  private static ErrorCodeSupplier own(int number, String name) {
    ErrorCode code = new ErrorCode(FIRST_CODE + number, name, ErrorType.EXTERNAL);
    return () -> code;
  }

  /** Trino has a code of its own for this from 484 on. */
  private static ErrorCodeSupplier unrecoverable(ErrorCodeSupplier fallback) {
    return Arrays.<ErrorCodeSupplier>stream(StandardErrorCode.values())
        .filter(code -> code.toErrorCode().getName().equals("EXCHANGE_DATA_UNRECOVERABLE"))
        .findAny()
        .orElse(fallback);
  }
}
