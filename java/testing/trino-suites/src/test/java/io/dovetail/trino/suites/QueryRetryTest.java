package io.dovetail.trino.suites;

import io.trino.operator.RetryPolicy;
import java.util.Map;

/** The coordinator spools any result over 1 kB here, under Dovetail's encryption. */
class QueryRetryTest extends FailureRecovery {
  QueryRetryTest() {
    super(RetryPolicy.QUERY, Map.of("exchange.dovetail.encryption.key", "5a".repeat(32)));
  }
}
