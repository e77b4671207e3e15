package io.dovetail.spark.compat;

import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEndpoint;
import org.apache.spark.rpc.RpcEnv;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * The driver's end of a {@link DriverLink}. Messages and answers hold only the JDK's types, since
 * Spark's network threads may not see this jar.
 */
public final class DriverEndpoint implements RpcEndpoint {
  private final RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
  private final Function<Object[], Object> handler;

  /** An answer may wait for the store, which Spark's shared RPC threads must not. */
  private final ExecutorService thread;

  private DriverEndpoint(String name, Function<Object[], Object> handler) {
    this.handler = handler;
    thread =
        Executors.newSingleThreadExecutor(
            work -> {
              Thread daemon = new Thread(work, name);
              daemon.setDaemon(true);
              return daemon;
            });
  }

  /** Answers questions one at a time, on a thread of its own. */
  public static DriverEndpoint answering(String name, Function<Object[], Object> answerer) {
    DriverEndpoint endpoint = new DriverEndpoint(name, answerer);
    endpoint.rpcEnv.setupEndpoint(name, endpoint);
    return endpoint;
  }

  /** Takes messages that get no answer. The receiver runs on Spark's threads, and must not wait. */
  public static DriverEndpoint receiving(String name, Consumer<Object[]> receiver) {
    return answering(
        name,
        message -> {
          receiver.accept(message);
          return true;
        });
  }

  @Override
  public RpcEnv rpcEnv() {
    return rpcEnv;
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receive() {
    return onMessage(handler::apply);
  }

  @Override
  public PartialFunction<Object, BoxedUnit> receiveAndReply(RpcCallContext caller) {
    return onMessage(question -> thread.execute(() -> answer(question, caller)));
  }

  private static PartialFunction<Object, BoxedUnit> onMessage(Consumer<Object[]> action) {
    return new AbstractPartialFunction<Object, BoxedUnit>() {
      @Override
      public boolean isDefinedAt(Object message) {
        return message instanceof Object[];
      }

      @Override
      public BoxedUnit apply(Object message) {
        action.accept((Object[]) message);
        return BoxedUnit.UNIT;
      }
    };
  }

  private void answer(Object[] question, RpcCallContext caller) {
    try {
      caller.reply(handler.apply(question));
    } catch (Exception e) {
      // The exception's own class may be one of this jar's. Callers treat all failures alike.
      Exception portable = new IllegalStateException(e.toString());
      portable.setStackTrace(e.getStackTrace());
      caller.sendFailure(portable);
    }
  }

  @Override
  public void onStop() {
    close();
  }

  /** Spark's own stop does this too, but only after the shuffles are deleted. */
  public void close() {
    thread.shutdownNow();
  }
}
