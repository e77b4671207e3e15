package io.dovetail.trino.suites;

import io.trino.testing.AbstractTestFaultTolerantExecutionAggregations;
import io.trino.testing.QueryRunner;
import java.util.Map;

class AggregationsTest extends AbstractTestFaultTolerantExecutionAggregations {
  @Override
  protected QueryRunner createQueryRunner(Map<String, String> properties) throws Exception {
    return Clusters.start(properties);
  }
}
