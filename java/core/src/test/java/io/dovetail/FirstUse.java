package io.dovetail;

import java.io.IOException;
import java.util.Collections;

/** Waits for its input to close, then uses the library on the root that is its argument. */
public final class FirstUse {
  private FirstUse() {}

  public static void main(String[] arguments) throws IOException {
    System.out.println("ready");
    System.in.read();
    try (Client client = new Client(Collections.singletonMap("root", arguments[0]))) {
      client.check();
    }
    System.out.println("loaded on " + System.getProperty("os.arch"));
  }
}
