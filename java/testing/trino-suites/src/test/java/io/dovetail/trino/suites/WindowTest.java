package io.dovetail.trino.suites;

import io.trino.testing.AbstractTestFaultTolerantExecutionWindowQueries;
import io.trino.testing.QueryRunner;
import java.util.Map;

class WindowTest extends AbstractTestFaultTolerantExecutionWindowQueries {
  @Override
  protected QueryRunner createQueryRunner(Map<String, String> properties) throws Exception {
    return Clusters.start(properties);
  }
}
