package io.dovetail.spark;

import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.NoSuchElementException;
import java.util.Optional;
import java.util.function.Supplier;
import org.apache.spark.status.StageDataWrapper;
import org.apache.spark.status.api.v1.StageData;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils$;
import org.apache.spark.ui.WebUIPage;
import scala.Function0;
import scala.collection.immutable.Seq;
import scala.xml.Node;
import scala.xml.Unparsed;

/**
 * The UI's Dovetail tab, on any Spark. Version 4 changed the servlet API's package, so there is a
 * {@code render} for each. Scala 2.13 narrowed its result, and javac's bridge method serves 2.12.
 */
final class UsagePage extends WebUIPage {
  private final SparkUI ui;
  private final SparkUITab tab;
  private final Supplier<List<StageUsage>> rows;

  private UsagePage(SparkUI ui, Supplier<List<StageUsage>> rows) {
    super("");
    this.ui = ui;
    this.tab = new SparkUITab(ui, "dovetail") {};
    this.rows = rows;
  }

  static void attach(SparkUI ui, Supplier<List<StageUsage>> rows) {
    UsagePage page = new UsagePage(ui, rows);
    page.tab.attachPage(page);
    ui.attachTab(page.tab);
  }

  @Override
  public Seq<Node> render(javax.servlet.http.HttpServletRequest request) {
    return inSparksFrame(request);
  }

  /** Overrides a method of Spark 4. */
  public Seq<Node> render(jakarta.servlet.http.HttpServletRequest request) {
    return inSparksFrame(request);
  }

  @SuppressWarnings("unchecked")
  private Seq<Node> inSparksFrame(Object request) {
    UIUtils$ utils = UIUtils$.MODULE$;
    String html = UsageTable.html(rows.get(), this::stage, utils.TABLE_CLASS_STRIPED_SORTABLE());
    Function0<Object> content = () -> new Unparsed(html);
    Method frame =
        Arrays.stream(UIUtils$.class.getMethods())
            .filter(method -> method.getName().equals("headerSparkPage"))
            .findAny()
            .orElseThrow(() -> new IllegalStateException("this Spark has no headerSparkPage"));
    Object[] given = {request, "Shuffle Requests and Cost", content, tab};
    Object[] arguments = Arrays.copyOf(given, frame.getParameterCount());
    return (Seq<Node>)
        SparkCompat.call(
            () -> {
              // Versions differ in the optional parameters that follow.
              for (int i = given.length; i < arguments.length; i++) {
                String byDefault = frame.getName() + "$default$" + (i + 1);
                arguments[i] = UIUtils$.class.getMethod(byDefault).invoke(utils);
              }
              return frame.invoke(utils, arguments);
            });
  }

  private Optional<StageData> stage(StageUsage row) {
    try {
      int[] key = {row.stageId, row.attempt};
      return Optional.of(ui.store().store().read(StageDataWrapper.class, key).info());
    } catch (NoSuchElementException forgotten) {
      return Optional.empty();
    } catch (Exception e) {
      throw SparkCompat.throwUnchecked(e);
    }
  }
}
