package io.dovetail.spark;

import java.util.List;
import java.util.NoSuchElementException;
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
import scala.runtime.BoxedUnit;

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
    store.onFlush(
        () -> {
          Saved saved = new Saved();
          saved.rows = ledger.rows();
          if (!saved.rows.isEmpty()) {
            store.write(saved);
          }
          return BoxedUnit.UNIT;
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
      List<StageUsage> rows = ui.store().store().read(Saved.class, ID).rows;
      UsagePage.attach(ui, () -> rows);
    } catch (NoSuchElementException withoutDovetail) {
      // Such an application gets no tab.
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
