package io.dovetail.trino;

import static io.trino.spi.exchange.ExchangeSourceOutputSelector.Selection.INCLUDED;

import io.dovetail.MapAttempt;
import io.dovetail.Plan;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import java.util.stream.IntStream;

/** Applies Trino's choice of attempts to a handle. */
final class Selection {
  private static final int LAST_ATTEMPT = Byte.MAX_VALUE;

  private Selection() {}

  /**
   * Leaves out the tasks that a final selector excludes. If it selects another attempt of a task,
   * the read fails: an exchange publishes only one, so going on would lose that task's rows.
   */
  static Plan apply(ExchangeSourceOutputSelector selector, SourceHandle handle) {
    ExchangeId exchange = new ExchangeId(handle.exchange);
    Plan plan = Plan.fromBytes(handle.plan);
    IntStream.Builder excluded = IntStream.builder();
    for (MapAttempt held : plan.attempts()) {
      int task = held.map();
      if (selector.getSelection(exchange, task, (int) held.attempt()) == INCLUDED) {
        continue;
      }
      for (int attempt = 0; attempt <= LAST_ATTEMPT; attempt++) {
        if (selector.getSelection(exchange, task, attempt) == INCLUDED) {
          throw Errors.lost(
              "Trino selected attempt %d of task %d of %s, but attempt %d finished first"
                  .formatted(attempt, task, handle.exchange, held.attempt()));
        }
      }
      excluded.add(task);
    }
    int[] tasks = excluded.build().toArray();
    return tasks.length == 0 ? plan : plan.without(tasks);
  }
}
