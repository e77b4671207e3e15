package io.dovetail.spark.uploads;

import io.dovetail.Location;
import io.dovetail.spark.compat.DriverEndpoint;
import io.dovetail.spark.compat.DriverLink;
import io.dovetail.spark.compat.SparkProcess;
import io.dovetail.spark.uploads.UploadGate.Upload;
import java.util.function.BooleanSupplier;
import org.apache.spark.TaskContext;

/** Carries news and questions from an executor to the driver's {@link UploadLedger}. */
public final class UploadEndpoint {
  private static final String NAME = "dovetail-uploads";
  private static final String ARRIVE = "arrive";
  private static final String MAY_END = "may end";
  private static final String ENDED = "ended";
  private static final String ALIVE = "alive";
  private static final String IS_RUNNING = "is running";

  private final DriverLink driver = new DriverLink(NAME);
  private final String executor = SparkProcess.executorId();

  UploadEndpoint() {}

  /** Whether the task may end at once. */
  boolean arrive(Location location, boolean isUploading, TaskContext task)
      throws InterruptedException {
    return (Boolean)
        driver.askFor(
            task,
            ARRIVE,
            location.shuffle(),
            location.map(),
            location.isInline() ? location.toBytes().length : 0,
            location.attempt(),
            executor,
            isUploading ? location.toBytes() : null);
  }

  void awaitOtherUploads(int shuffleId, TaskContext task) throws InterruptedException {
    boolean mayEnd;
    do {
      mayEnd = (Boolean) driver.askFor(task, MAY_END, shuffleId);
    } while (!mayEnd);
  }

  void uploadEnded(long attempt, boolean isDurable) {
    driver.send(ENDED, attempt, isDurable);
  }

  void stillUploading() {
    driver.send(ALIVE, executor);
  }

  boolean isApplicationRunning() {
    return (Boolean) driver.ask(IS_RUNNING);
  }

  public static DriverEndpoint start(UploadLedger ledger, BooleanSupplier isRunning) {
    return DriverEndpoint.answeringAtOnce(
        NAME,
        message -> {
          switch ((String) message[0]) {
            case ARRIVE:
              return arrive(ledger, message);
            case MAY_END:
              return ledger.mayEnd((Integer) message[1]);
            case ENDED:
              ledger.uploadEnded((Long) message[1], (Boolean) message[2]);
              return true;
            case ALIVE:
              ledger.heardFrom((String) message[1]);
              return true;
            case IS_RUNNING:
              return isRunning.getAsBoolean();
            default:
              throw new IllegalArgumentException("unknown message: " + message[0]);
          }
        });
  }

  private static boolean arrive(UploadLedger ledger, Object[] message) {
    int map = (Integer) message[2];
    byte[] location = (byte[]) message[6];
    Upload upload =
        location == null ? null : new Upload(map, (Long) message[4], (String) message[5], location);
    return ledger.arrive((Integer) message[1], map, (Integer) message[3], upload);
  }
}
