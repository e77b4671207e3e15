package io.dovetail.trino;

import io.airlift.slice.Slice;
import io.airlift.slice.Slices;
import io.trino.spi.exchange.ExchangeContext;
import io.trino.spi.exchange.ExchangeId;
import io.trino.spi.exchange.ExchangeManager;
import io.trino.spi.exchange.ExchangeManagerFactory;
import io.trino.spi.exchange.ExchangeSourceHandleSource.ExchangeSourceHandleBatch;
import io.trino.spi.exchange.ExchangeSourceOutputSelector;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.lang.reflect.Proxy;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.function.Function;

/**
 * Lets one jar, built against Trino 434, serve later versions. Trino does not check a plugin's
 * version, so this class also finds out at start whether the two fit.
 */
final class Spi {
  private Spi() {}

  /** A proxy, because {@code create} gained a parameter of a type that 434 does not have. */
  static ExchangeManagerFactory factory(
      String name, Function<Map<String, String>, ExchangeManager> create) {
    InvocationHandler handler =
        (proxy, method, arguments) ->
            switch (method.getName()) {
              case "getName", "toString" -> name;
              case "create" -> create.apply(settings(arguments[0]));
              case "equals" -> proxy == arguments[0];
              case "hashCode" -> System.identityHashCode(proxy);
              default -> {
                if (!method.isDefault()) {
                  throw unsupported("it does not implement " + method, null);
                }
                yield InvocationHandler.invokeDefault(proxy, method, arguments);
              }
            };
    Class<?>[] interfaces = {ExchangeManagerFactory.class};
    return (ExchangeManagerFactory)
        Proxy.newProxyInstance(Spi.class.getClassLoader(), interfaces, handler);
  }

  @SuppressWarnings("unchecked")
  private static Map<String, String> settings(Object argument) {
    return (Map<String, String>) argument;
  }

  static String queryId(ExchangeContext context) {
    return get(context, "getQueryId").toString();
  }

  static ExchangeId exchangeId(ExchangeContext context) {
    return (ExchangeId) get(context, "getExchangeId");
  }

  /** The context changed from a class to an interface, and no compiled call links to both. */
  private static Object get(ExchangeContext context, String getter) {
    try {
      return ExchangeContext.class.getMethod(getter).invoke(context);
    } catch (ReflectiveOperationException e) {
      throw unsupported(e.toString(), e);
    }
  }

  /** Throws what would otherwise be a linkage error in the middle of a query. */
  static void check() {
    try {
      List.of(
              DovetailExchangeManager.class,
              DovetailExchange.class,
              DovetailSink.class,
              DovetailSource.class,
              HandleSource.class,
              SinkInstanceHandle.class,
              SourceHandle.class,
              Task.class)
          .forEach(Spi::checkImplemented);
      checkCalled();
    } catch (ReflectiveOperationException | LinkageError e) {
      throw unsupported(e.toString(), e);
    }
  }

  private static void checkImplemented(Class<?> type) {
    Method[] ours = type.getDeclaredMethods();
    for (Method wanted : type.getInterfaces()[0].getMethods()) {
      if (Modifier.isAbstract(wanted.getModifiers())
          && Arrays.stream(ours).noneMatch(method -> linksTo(method, wanted))) {
        throw unsupported("it does not implement " + wanted, null);
      }
    }
  }

  private static boolean linksTo(Method method, Method wanted) {
    return method.getName().equals(wanted.getName())
        && method.getReturnType() == wanted.getReturnType()
        && Arrays.equals(method.getParameterTypes(), wanted.getParameterTypes());
  }

  /** Links the parts of Trino that the plugin calls, by calling each once. */
  private static void checkCalled() throws ReflectiveOperationException {
    ExchangeContext.class.getMethod("getQueryId");
    ExchangeContext.class.getMethod("getExchangeId");
    ExchangeId id = new ExchangeId("check");
    id.getId();
    var selector = new ExchangeSourceOutputSelector(0, Map.of(), false);
    selector.getSelection(id, 0, 0);
    selector.getVersion();
    selector.isFinal();
    new ExchangeSourceHandleBatch(List.of(), true);
    Slice page = Slices.wrappedBuffer(new byte[1]);
    page.byteArray();
    page.byteArrayOffset();
    page.getRetainedSize();
    Errors.translate(id.getId(), new IllegalStateException());
  }

  private static IllegalStateException unsupported(String reason, Throwable cause) {
    return new IllegalStateException(
        "This build of Dovetail cannot work with this version of Trino: "
            + reason
            + ". It is tested with Trino 434 and 483.",
        cause);
  }
}
