package io.dovetail.spark;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.RpcUtils;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.PartialFunction;
import scala.concurrent.Future;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/** Carries a {@link DamageReport} from a task to the driver's {@link DamageSurvey}. */
final class DamageEndpoint implements RpcEndpoint {
  private static final Logger LOG = LoggerFactory.getLogger(DamageEndpoint.class);
  private static final String NAME = "DovetailDamage";

  private final RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
  private final DamageSurvey survey;

  /** A survey waits for the store, which Spark's shared RPC threads must not. */
  private final ExecutorService surveyor =
      Executors.newSingleThreadExecutor(
          work -> {
            Thread thread = new Thread(work, "dovetail-damage-survey");
            thread.setDaemon(true);
            return thread;
          });

  private DamageEndpoint(DamageSurvey survey) {
    this.survey = survey;
  }

  static DamageEndpoint start(DamageSurvey survey) {
    DamageEndpoint endpoint = new DamageEndpoint(survey);
    endpoint.rpcEnv.setupEndpoint(NAME, endpoint);
    return endpoint;
  }

  /**
   * Waits until the survey is over, because the task's failure makes Spark rerun whatever is
   * missing at that moment. Without an answer, the task's one map still runs again.
   */
  static void report(DamageReport report, TaskContext context) {
    try {
      SparkEnv env = SparkEnv.get();
      Future<Object> reply =
          RpcUtils.makeDriverRef(NAME, env.conf(), env.rpcEnv())
              .ask(report.toMessage(), ClassTag$.MODULE$.apply(Object.class));
      while (!reply.isCompleted() && !context.isInterrupted()) {
        LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(10));
      }
      context.killTaskIfInterrupted();
      reply.value().get().get();
    } catch (Exception e) {
      context.killTaskIfInterrupted();
      LOG.warn("The driver did not check the other outputs of shuffle {}", report.shuffle.id(), e);
    }
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext caller) {
    return new AbstractPartialFunction<Object, BoxedUnit>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return message instanceof Object[];
      }

      @Override
      public BoxedUnit apply(Object message) {
        surveyor.execute(() -> answer((Object[]) message, caller));
        return BoxedUnit.UNIT;
      }
    };
  }

  private void answer(Object[] message, RpcCallContext caller) {
    try {
      survey.handle(DamageReport.fromMessage(message));
      caller.reply(true);
    } catch (Exception e) {
      caller.sendFailure(new IllegalStateException(e.toString()));
    }
  }

  void close() {
    surveyor.shutdownNow();
  }
}
