package io.dovetail.spark.compat;

import java.lang.reflect.Field;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.spark.ShuffleDependency;
import org.apache.spark.network.util.JavaUtils;
import org.apache.spark.sql.execution.SparkPlan;
import org.apache.spark.sql.execution.adaptive.AdaptiveSparkPlanExec;
import org.apache.spark.sql.execution.adaptive.BroadcastQueryStageExec;
import org.apache.spark.sql.execution.adaptive.ShuffleQueryStageExec;
import org.apache.spark.sql.execution.exchange.BroadcastExchangeLike;
import org.apache.spark.sql.execution.exchange.Exchange;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeExec;
import org.apache.spark.sql.execution.exchange.ShuffleExchangeLike;
import org.apache.spark.sql.execution.joins.ShuffledJoin;
import org.apache.spark.sql.internal.SQLConf;
import scala.Option;
import scala.collection.Iterator;

/** Reads in a query's plan whether adaptive execution may join a shuffle's partitions. */
public final class Coalescing {
  /** Not among them is a count that the query itself gave. */
  private static final List<String> FREE_ORIGINS =
      Arrays.asList(
          "ENSURE_REQUIREMENTS",
          "REPARTITION_BY_COL",
          "REBALANCE_PARTITIONS_BY_NONE",
          "REBALANCE_PARTITIONS_BY_COL");

  /** The field, since its lazy getter would wait for the lock of another thread's exchange. */
  private static final Field SERIALIZER = Reflection.field(ShuffleExchangeExec.class, "serializer");

  /** Its result's type depends on the version of Scala. */
  private static final Method CHILDREN = Reflection.method(SparkPlan.class, "children");

  /** Partitions are joined up to this size. */
  public final long advisedBytes;

  /** To keep all cores busy, they may be left as small as this. */
  public final long leastBytes;

  private Coalescing(SQLConf conf, ShuffleExchangeLike exchange) {
    Option<Object> advised = exchange.advisoryPartitionSize();
    advisedBytes =
        advised.isDefined()
            ? Math.max(1, (Long) advised.get())
            : size(conf, "advisoryPartitionSizeInBytes", "64m");
    leastBytes = size(conf, "coalescePartitions.minPartitionSize", "1m");
  }

  /**
   * Empty if the partitions stay as they are. Call it on the thread that has the query's settings.
   */
  public static Optional<Coalescing> of(ShuffleDependency<?, ?, ?> dependency) {
    SQLConf conf = SQLConf.get();
    return exchangeOf(dependency)
        .filter(exchange -> conf.coalesceShufflePartitionsEnabled())
        .map(exchange -> new Coalescing(conf, exchange));
  }

  private static long size(SQLConf conf, String name, String otherwise) {
    return Math.max(
        1,
        JavaUtils.byteStringAsBytes(conf.getConfString("spark.sql.adaptive." + name, otherwise)));
  }

  /** The exchange that is registering this shuffle, if it is in an adaptive plan and may shrink. */
  public static Optional<ShuffleExchangeLike> exchangeOf(ShuffleDependency<?, ?, ?> dependency) {
    for (AdaptiveSparkPlanExec plan : LivePlans.all()) {
      for (Iterator<?> stages = plan.context().stageCache().valuesIterator(); stages.hasNext(); ) {
        ShuffleExchangeLike exchange = shuffleOf(stages.next());
        if (exchange instanceof ShuffleExchangeExec
            && Reflection.call(() -> SERIALIZER.get(exchange)) == dependency.serializer()) {
          boolean free = isFree(exchange) && !joinsFixedInput(plan.executedPlan(), exchange);
          return free ? Optional.of(exchange) : Optional.empty();
        }
      }
    }
    return Optional.empty();
  }

  /** The sides of a join are coalesced together or not at all. */
  private static boolean joinsFixedInput(SparkPlan node, ShuffleExchangeLike exchange) {
    if (node instanceof ShuffledJoin) {
      List<SparkPlan> inputs = inputs(node);
      if (inputs.stream().anyMatch(input -> shuffleOf(input) == exchange)) {
        return !inputs.stream().allMatch(Coalescing::isFree);
      }
    }
    return children(node).stream().anyMatch(child -> joinsFixedInput(child, exchange));
  }

  private static boolean isFree(Object input) {
    ShuffleExchangeLike shuffle = shuffleOf(input);
    return shuffle == null
        ? input instanceof BroadcastExchangeLike || input instanceof BroadcastQueryStageExec
        : FREE_ORIGINS.contains(shuffle.shuffleOrigin().toString());
  }

  /** Null for any other node. */
  private static ShuffleExchangeLike shuffleOf(Object node) {
    if (node instanceof ShuffleQueryStageExec) {
      return ((ShuffleQueryStageExec) node).shuffle();
    }
    return node instanceof ShuffleExchangeLike ? (ShuffleExchangeLike) node : null;
  }

  /** The exchanges and scans that feed a node within its stage. */
  private static List<SparkPlan> inputs(SparkPlan node) {
    List<SparkPlan> inputs = new ArrayList<>();
    for (SparkPlan child : children(node)) {
      if (child instanceof Exchange || children(child).isEmpty()) {
        inputs.add(child);
      } else {
        inputs.addAll(inputs(child));
      }
    }
    return inputs;
  }

  private static List<SparkPlan> children(SparkPlan node) {
    return Reflection.list(CHILDREN, node, SparkPlan.class);
  }
}
