package io.dovetail;

import java.nio.charset.StandardCharsets;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;

/** Lets an engine's plugin read settings as the library does. */
public final class PluginSettings {
  private PluginSettings() {}

  /**
   * Removes a switch of the plugin's own from the settings, in any case and with any separators,
   * and returns its value.
   *
   * @throws DovetailException.InvalidArgument if it is no switch, or has two different values
   */
  public static boolean takeSwitch(Map<String, String> settings, String name, boolean otherwise) {
    Library.require();
    Set<Integer> values = new HashSet<>();
    for (String typed : new HashSet<>(settings.keySet())) {
      if (squeezed(typed).equalsIgnoreCase(squeezed(name))) {
        try {
          values.add(Native.parseSwitch(Native.utf8(settings.remove(typed))));
        } catch (DovetailException.InvalidArgument e) {
          throw DovetailException.inSetting(
              name, "the setting `" + name + "` is wrong: " + e.getMessage());
        }
      }
    }
    if (values.contains(0) && values.contains(1)) {
      throw DovetailException.inSetting(
          name, "the setting `" + name + "` is given twice, with different values");
    }
    return values.contains(1) || (otherwise && !values.contains(0));
  }

  /**
   * Fills in each <code>${ENV:NAME}</code> as a settings file does, and keeps all other text. A
   * client never does that to the settings that it is given directly.
   *
   * @throws DovetailException.InvalidArgument if a variable is not set; the message names {@code
   *     setting}
   */
  public static String withVariables(String setting, String value) {
    Library.require();
    try {
      return new String(
          Native.fillInVariables(Native.utf8(value)).blobs[0], StandardCharsets.UTF_8);
    } catch (DovetailException.InvalidArgument e) {
      throw DovetailException.invalid(setting + " " + e.getMessage());
    }
  }

  private static String squeezed(String name) {
    return name.replaceAll("[-._\\s]", "");
  }
}
