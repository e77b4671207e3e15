package io.dovetail.trino.suites;

import com.google.inject.Module;
import io.dovetail.testing.Await;
import io.dovetail.testing.FileTree;
import io.trino.operator.RetryPolicy;
import io.trino.testing.BaseFailureRecoveryTest;
import io.trino.testing.QueryRunner;
import io.trino.tpch.TpchTable;
import java.nio.file.Path;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.extension.ConditionEvaluationResult;
import org.junit.jupiter.api.extension.ExecutionCondition;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.api.extension.ExtensionContext;

/**
 * Trino injects each of its kinds of task failure into a query, and checks that the query fails
 * with no retries, and gives the right rows with them.
 */
@ExtendWith(FailureRecovery.WithoutWrites.class)
abstract class FailureRecovery extends BaseFailureRecoveryTest {
  private final Map<String, String> settings;
  private Path root;

  FailureRecovery(RetryPolicy policy, Map<String, String> settings) {
    super(policy);
    this.settings = settings;
  }

  @Override
  protected QueryRunner createQueryRunner(
      List<TpchTable<?>> tables,
      Map<String, String> properties,
      Map<String, String> coordinatorProperties,
      Module failureInjection)
      throws Exception {
    // Trino's timeouts, doubled: on two cores, a healthy node can take over 5 s to answer.
    Map<String, String> patient = new HashMap<>(properties);
    patient.put("exchange.http-client.idle-timeout", "10s");
    patient.put("failure-injection.request-timeout", "20s");
    Map<String, String> patientCoordinator = new HashMap<>(coordinatorProperties);
    patientCoordinator.put("scheduler.http-client.idle-timeout", "10s");
    var builder = Clusters.builder(patient);
    builder.setCoordinatorProperties(patientCoordinator);
    builder.setAdditionalModule(failureInjection);
    root = Clusters.newRoot();
    return Clusters.start(builder, root, settings);
  }

  @Override
  protected boolean areWriteRetriesSupported() {
    return false;
  }

  @Test
  void scan() {
    testSelect("SELECT * FROM orders");
  }

  @Test
  void aggregation() {
    testSelect("SELECT custkey, count(*) FROM orders GROUP BY custkey");
  }

  @Test
  void join() {
    testSelect("SELECT orderkey, name FROM orders JOIN customer USING (custkey)");
  }

  @AfterAll
  void failedAttemptsLeaveNothing() {
    Await.until("the root is empty", () -> FileTree.files(root).isEmpty());
  }

  static final class WithoutWrites implements ExecutionCondition {
    @Override
    public ConditionEvaluationResult evaluateExecutionCondition(ExtensionContext context) {
      boolean inherited =
          context
              .getTestMethod()
              .filter(test -> test.getDeclaringClass() == BaseFailureRecoveryTest.class)
              .isPresent();
      return inherited
          ? ConditionEvaluationResult.disabled("it needs a connector that can retry writes")
          : ConditionEvaluationResult.enabled("it only reads");
    }
  }
}
