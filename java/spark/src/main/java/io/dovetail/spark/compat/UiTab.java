package io.dovetail.spark.compat;

import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.spark.SparkContext;
import org.apache.spark.status.StageDataWrapper;
import org.apache.spark.status.api.v1.StageData;
import org.apache.spark.ui.SparkUI;
import org.apache.spark.ui.SparkUITab;
import org.apache.spark.ui.UIUtils$;
import org.apache.spark.ui.WebUIPage;
import org.apache.spark.util.Utils;
import scala.Function0;
import scala.collection.immutable.Seq;
import scala.xml.Node;
import scala.xml.Unparsed;

/**
 * A tab of one page in the UI of any Spark. Version 4 changed the servlet API's package, so there
 * is a {@code render} for each. Scala 2.13 narrowed its result, and javac's bridge method serves
 * 2.12.
 */
public final class UiTab extends WebUIPage {
  private static final int GIVEN_ARGUMENTS = 4;
  private static final Method FRAME = Reflection.method(UIUtils$.class, "headerSparkPage");

  /** Versions differ in the optional parameters that follow the given ones. */
  private static final List<Method> DEFAULTS =
      IntStream.range(GIVEN_ARGUMENTS, FRAME.getParameterCount())
          .mapToObj(
              index ->
                  Reflection.method(UIUtils$.class, FRAME.getName() + "$default$" + (index + 1)))
          .collect(Collectors.toList());

  private final SparkUI ui;
  private final SparkUITab tab;
  private final String title;
  private final Function<UiTab, String> html;

  private UiTab(SparkUI ui, String name, String title, Function<UiTab, String> html) {
    super("");
    this.ui = ui;
    this.tab = new SparkUITab(ui, name) {};
    this.title = title;
    this.html = html;
  }

  public static Optional<SparkUI> uiOf(SparkContext context) {
    return context.ui().isDefined() ? Optional.of(context.ui().get()) : Optional.empty();
  }

  public static void attach(SparkUI ui, String name, String title, Function<UiTab, String> html) {
    UiTab page = new UiTab(ui, name, title, html);
    page.tab.attachPage(page);
    ui.attachTab(page.tab);
  }

  /** As Spark's own pages show a size. */
  public static String bytes(long size) {
    return Utils.bytesToString(size);
  }

  public String tableClass() {
    return UIUtils$.MODULE$.TABLE_CLASS_STRIPED_SORTABLE();
  }

  /** Empty once the UI has forgotten the stage. */
  public Optional<StageData> stage(int id, int attempt) {
    return StatusStore.read(ui, StageDataWrapper.class, new int[] {id, attempt})
        .map(StageDataWrapper::info);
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
    String body = html.apply(this);
    Function0<Object> content = () -> new Unparsed(body);
    List<Object> arguments = new ArrayList<>(Arrays.asList(request, title, content, tab));
    DEFAULTS.forEach(
        getter -> arguments.add(Reflection.call(() -> getter.invoke(UIUtils$.MODULE$))));
    return (Seq<Node>) Reflection.call(() -> FRAME.invoke(UIUtils$.MODULE$, arguments.toArray()));
  }
}
