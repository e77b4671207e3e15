package io.dovetail.trino.suites;

import static org.assertj.core.api.Assertions.assertThat;

import io.trino.execution.QueryInfo;
import io.trino.operator.RetryPolicy;
import io.trino.spi.QueryId;
import io.trino.spi.metrics.Count;
import io.trino.spi.metrics.Metrics;
import java.util.Map;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;

class TaskRetryTest extends FailureRecovery {
  TaskRetryTest() {
    super(RetryPolicy.TASK, Map.of());
  }

  @Test
  void metricsReachTheCoordinator() {
    var runner = getDistributedQueryRunner();
    // Outputs too large to travel in their handles, so that sources make requests.
    String sql = "SELECT count(DISTINCT comment) FROM tpch.sf1.customer";
    QueryId id = runner.executeWithPlan(getSession(), sql).queryId();
    QueryInfo query = runner.getCoordinator().getQueryManager().getFullQueryInfo(id);

    var ofSources =
        query.getQueryStats().getOperatorSummaries().stream()
            .map(operator -> operator.getPipelineMetrics());
    var ofSinks =
        query.getStages().orElseThrow().getStages().stream()
            .flatMap(stage -> stage.tasks().stream())
            .flatMap(task -> task.outputBuffers().metrics().stream());
    var ofExchanges = query.getQueryStats().getExchangeMetrics().values().stream();
    assertThat(total(ofSources, "dovetail.requests")).isPositive();
    assertThat(total(ofSinks, "dovetail.bytes")).isPositive();
    assertThat(total(ofExchanges, "dovetail.objects")).isPositive();
  }

  private static long total(Stream<Metrics> metrics, String name) {
    return metrics
        .map(some -> some.getMetrics().get(name))
        .mapToLong(metric -> metric == null ? 0 : ((Count<?>) metric).getTotal())
        .sum();
  }
}
