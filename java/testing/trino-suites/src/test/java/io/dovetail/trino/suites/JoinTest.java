package io.dovetail.trino.suites;

import io.trino.testing.AbstractTestFaultTolerantExecutionJoinQueries;
import io.trino.testing.QueryRunner;
import java.util.Map;

class JoinTest extends AbstractTestFaultTolerantExecutionJoinQueries {
  @Override
  protected QueryRunner createQueryRunner(Map<String, String> properties) throws Exception {
    return Clusters.start(properties);
  }
}
