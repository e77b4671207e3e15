package io.dovetail.spark.compat;

import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkContext;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.scheduler.SparkListenerInterface;

/** Writes to the event log directly, since the bus drops what is posted while Spark stops. */
public final class EventLog {
  private EventLog() {}

  /** If there is a log, makes a listener that runs on the log's own thread, and may write there. */
  public static void attach(
      SparkContext context, Function<Consumer<SparkListenerEvent>, SparkListener> newListener) {
    if (context.eventLogger().isDefined()) {
      SparkListenerInterface log = context.eventLogger().get();
      context.listenerBus().addToEventLogQueue(newListener.apply(log::onOtherEvent));
    }
  }
}
