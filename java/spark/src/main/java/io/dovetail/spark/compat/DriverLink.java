package io.dovetail.spark.compat;

import java.util.concurrent.TimeUnit;
import java.util.concurrent.TimeoutException;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.rpc.RpcEndpointRef;
import org.apache.spark.util.RpcUtils;
import scala.concurrent.Await;
import scala.concurrent.Future;
import scala.concurrent.duration.Duration;
import scala.reflect.ClassTag;
import scala.reflect.ClassTag$;

/**
 * Reaches the {@link DriverEndpoint} of one name, from the driver or an executor of one
 * application.
 */
public final class DriverLink {
  private static final Duration KILL_CHECK = Duration.create(50, TimeUnit.MILLISECONDS);
  private static final ClassTag<Object> ANY = ClassTag$.MODULE$.apply(Object.class);

  private final String name;
  private volatile RpcEndpointRef endpoint;

  public DriverLink(String name) {
    this.name = name;
  }

  /** Finds the endpoint, which takes a round trip. The first message does this if need be. */
  public void connect() {
    if (endpoint == null) {
      SparkEnv env = SparkEnv.get();
      endpoint = RpcUtils.makeDriverRef(name, env.conf(), env.rpcEnv());
    }
  }

  public boolean isConnected() {
    return endpoint != null;
  }

  /** Once connected, it does not wait. */
  public void send(Object... message) {
    connect();
    endpoint.send(message);
  }

  /** Waits for the answer, until Spark's RPC timeout passes. */
  public Object ask(Object... question) {
    connect();
    return endpoint.askSync(question, ANY);
  }

  /** Waits for the answer, until the task is killed or Spark's RPC timeout passes. */
  public Object askFor(TaskContext task, Object... question) throws InterruptedException {
    connect();
    Future<Object> reply = endpoint.ask(question, ANY);
    while (!reply.isCompleted()) {
      try {
        Await.ready(reply, KILL_CHECK);
      } catch (TimeoutException notYet) {
        Tasks.stopIfKilled(task);
      }
    }
    return reply.value().get().get();
  }
}
