package io.dovetail.spark;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import java.util.function.Function;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.util.RpcUtils;
import scala.PartialFunction;
import scala.concurrent.Await;
import scala.concurrent.Future;
import scala.concurrent.duration.Duration;
import scala.reflect.ClassTag$;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * Answers tasks' questions on the driver, one at a time. Questions and answers hold only the JDK's
 * types, since Spark's network threads may not see this jar.
 */
final class DriverEndpoint implements RpcEndpoint {
  private static final Duration KILL_CHECK = Duration.create(50, TimeUnit.MILLISECONDS);

  private final RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
  private final Function<Object[], Object> answerer;

  /** An answer may wait for the store, which Spark's shared RPC threads must not. */
  private final ExecutorService thread;

  private DriverEndpoint(String name, Function<Object[], Object> answerer) {
    this.answerer = answerer;
    thread =
        Executors.newSingleThreadExecutor(
            work -> {
              Thread daemon = new Thread(work, name);
              daemon.setDaemon(true);
              return daemon;
            });
  }

  static DriverEndpoint start(String name, Function<Object[], Object> answerer) {
    DriverEndpoint endpoint = new DriverEndpoint(name, answerer);
    endpoint.rpcEnv.setupEndpoint(name, endpoint);
    return endpoint;
  }

  /** This takes a round trip of its own. */
  static RpcEndpointRef find(String name) {
    SparkEnv env = SparkEnv.get();
    return RpcUtils.makeDriverRef(name, env.conf(), env.rpcEnv());
  }

  /** Waits for the answer, until the task is killed or Spark's RPC timeout passes. */
  static Object ask(RpcEndpointRef endpoint, Object[] question, TaskContext context)
      throws InterruptedException {
    Future<Object> reply = endpoint.ask(question, ClassTag$.MODULE$.apply(Object.class));
    while (!reply.isCompleted()) {
      try {
        Await.ready(reply, KILL_CHECK);
      } catch (TimeoutException notYet) {
        context.killTaskIfInterrupted();
      }
    }
    return reply.value().get().get();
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
        thread.execute(() -> answer((Object[]) message, caller));
        return BoxedUnit.UNIT;
      }
    };
  }

  private void answer(Object[] question, RpcCallContext caller) {
    try {
      caller.reply(answerer.apply(question));
    } catch (Exception e) {
      caller.sendFailure(new IllegalStateException(e.toString()));
    }
  }

  @Override
  public void onStop() {
    close();
  }

  /** Spark's own stop does this too, but only after the shuffles are deleted. */
  void close() {
    thread.shutdownNow();
  }
}
