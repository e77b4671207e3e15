package io.dovetail.spark;

import io.dovetail.spark.compat.StatusStore;
import io.dovetail.spark.usage.UsageLedger;
import io.dovetail.spark.usage.UsageTable;
import java.util.List;
import java.util.Optional;
import org.apache.spark.SparkConf;
import org.apache.spark.scheduler.SparkListener;
import org.apache.spark.scheduler.SparkListenerEvent;
import org.apache.spark.status.AppHistoryServerPlugin;
import org.apache.spark.status.ElementTrackingStore;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.util.kvstore.KVIndex;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import scala.collection.immutable.List$;
import scala.collection.immutable.Seq;

/** Shows the Dovetail tab in a history server, which finds this class by itself. */
public final class DovetailHistoryPlugin implements AppHistoryServerPlugin {
  private static final Logger LOG = LoggerFactory.getLogger(DovetailHistoryPlugin.class);
  private static final String ID = "usage";

  /** Called by Spark. */
  public DovetailHistoryPlugin() {}

  /** The result has Scala 2.13's narrower type, and javac's bridge method serves 2.12. */
  @Override
  public Seq<SparkListener> createListeners(SparkConf conf, ElementTrackingStore store) {
    UsageLedger ledger = UsageLedger.forUi(conf);
    StatusStore.saveAtEnd(
        store,
        () -> {
          Saved saved = new Saved();
          saved.rows = ledger.rows();
          return saved.rows.isEmpty() ? Optional.empty() : Optional.of(saved);
        });
    SparkListener listener =
        new SparkListener() {
          @Override
          public void onOtherEvent(SparkListenerEvent event) {
            if (event instanceof StageUsage) {
              ledger.add((StageUsage) event);
            }
          }
        };
    return List$.MODULE$.<SparkListener>empty().$colon$colon(listener);
  }

  @Override
  public void setupUI(SparkUI ui) {
    try {
      // An application that did not use Dovetail gets no tab.
      StatusStore.read(ui, Saved.class, ID)
          .ifPresent(saved -> UsageTable.attach(ui, () -> saved.rows));
    } catch (Exception | LinkageError e) {
      LOG.warn("Dovetail cannot show its requests in this history server", e);
    }
  }

  /** A server with a store on disk replays a log only once, so the rows are kept there, as JSON. */
  static final class Saved {
    @KVIndex public String id = ID;
    public List<StageUsage> rows;
  }
}
