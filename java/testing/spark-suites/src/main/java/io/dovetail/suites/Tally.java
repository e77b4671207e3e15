package io.dovetail.suites;

import org.scalatest.Reporter;
import org.scalatest.events.Event;
import org.scalatest.events.RunCompleted;
import org.scalatest.events.Summary;

/** Keeps the summary of the latest run. ScalaTest makes its reporters itself, by class name. */
public final class Tally implements Reporter {
  private static volatile Summary latest;

  static Summary take() {
    Summary summary = latest;
    latest = null;
    if (summary == null) {
      throw new IllegalStateException("ScalaTest did not complete its run: see above");
    }
    return summary;
  }

  @Override
  public void apply(Event event) {
    if (event instanceof RunCompleted completed) {
      latest = completed.summary().get();
    }
  }
}
