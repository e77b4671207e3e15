package io.dovetail.spark.compat;

import java.util.concurrent.ThreadFactory;

/** Makes the plugin's threads. */
public final class Daemons {
  private Daemons() {}

  public static ThreadFactory named(String name) {
    return work -> {
      Thread daemon = new Thread(work, name);
      daemon.setDaemon(true);
      // Otherwise it would keep alive the class loader of whichever task happened to start it.
      daemon.setContextClassLoader(Daemons.class.getClassLoader());
      return daemon;
    };
  }
}
