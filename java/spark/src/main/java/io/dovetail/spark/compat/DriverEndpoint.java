package io.dovetail.spark.compat;

import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.Consumer;
import java.util.function.Function;
import org.apache.spark.SparkEnv;
import org.apache.spark.rpc.RpcCallContext;
import org.apache.spark.rpc.RpcEnv;
import org.apache.spark.rpc.ThreadSafeRpcEndpoint;
import scala.PartialFunction;
import scala.runtime.AbstractPartialFunction;
import scala.runtime.BoxedUnit;

/**
 * The driver's end of a {@link DriverLink}. Messages and answers hold only the JDK's types, since
 * Spark's network threads may not see this jar. A handler that gives a {@link CompletableFuture}
 * answers when that completes.
 */
public final class DriverEndpoint implements ThreadSafeRpcEndpoint {
  private final RpcEnv rpcEnv = SparkEnv.get().rpcEnv();
  private final Function<Object[], Object> handler;

  /** Null if the handler never waits, and so may run on Spark's shared RPC threads. */
  private final ExecutorService thread;

  private DriverEndpoint(Function<Object[], Object> handler, ExecutorService thread) {
    this.handler = handler;
    this.thread = thread;
  }

  /** Answers questions one at a time, on a thread of its own. */
  public static DriverEndpoint answering(String name, Function<Object[], Object> answerer) {
    return new DriverEndpoint(answerer, Executors.newSingleThreadExecutor(Daemons.named(name)))
        .start(name);
  }

  /** Takes each sender's messages and questions in order. The handler must not wait. */
  public static DriverEndpoint answeringAtOnce(String name, Function<Object[], Object> handler) {
    return new DriverEndpoint(handler, null).start(name);
  }

  private DriverEndpoint start(String name) {
    rpcEnv.setupEndpoint(name, this);
    return this;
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
    return onMessage(
        question -> {
          if (thread == null) {
            answer(question, caller);
          } else {
            thread.execute(() -> answer(question, caller));
          }
        });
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
      Object answer = handler.apply(question);
      if (answer instanceof CompletableFuture) {
        ((CompletableFuture<?>) answer).thenAccept(caller::reply);
      } else {
        caller.reply(answer);
      }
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
    if (thread != null) {
      thread.shutdownNow();
    }
  }
}
