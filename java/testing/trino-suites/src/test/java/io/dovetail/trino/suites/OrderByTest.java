package io.dovetail.trino.suites;

import io.trino.testing.AbstractTestFaultTolerantExecutionOrderByQueries;
import io.trino.testing.QueryRunner;
import java.util.Map;

class OrderByTest extends AbstractTestFaultTolerantExecutionOrderByQueries {
  @Override
  protected QueryRunner createQueryRunner(Map<String, String> properties) throws Exception {
    return Clusters.start(properties);
  }
}
