package io.dovetail.spark.conf;

import io.dovetail.spark.conf.HadoopSettings.Found;
import java.net.InetSocketAddress;
import java.net.Proxy;
import java.net.ProxySelector;
import java.net.URI;
import java.nio.charset.StandardCharsets;

/** Makes the URL of the proxy that Hadoop's connectors would use. */
final class ProxySettings {
  private ProxySettings() {}

  /** The user and the password may be null. */
  static Found url(Found address, Found user, Found password) {
    if (user == null && password == null) {
      return address;
    }
    if (user == null || password == null) {
      String origin = (user == null ? password : user).origin;
      return Found.problem(origin, "is set, but a proxy needs both a user and a password");
    }
    if (user.problem != null || password.problem != null) {
      return user.problem != null ? user : password;
    }
    String login = escaped(user.value) + ":" + escaped(password.value) + "@";
    return address.as(address.value.replace("://", "://" + login)).needing(user).needing(password);
  }

  /** What {@code https.proxyHost} and its kin choose for this endpoint, or null. */
  static Found ofJvm(String endpoint) {
    URI server = server(endpoint);
    ProxySelector selector = ProxySelector.getDefault();
    if (server == null || selector == null) {
      return null;
    }
    Proxy proxy = selector.select(server).get(0);
    if (proxy.type() == Proxy.Type.DIRECT) {
      return null;
    }
    if (proxy.type() == Proxy.Type.SOCKS) {
      return HadoopSettings.unsupported(new Found("", "socksProxyHost"), "a SOCKS proxy");
    }
    InetSocketAddress address = (InetSocketAddress) proxy.address();
    String prefix = server.getScheme() + ".proxy";
    return url(
        new Found("http://" + address(address.getHostString(), address.getPort()), prefix + "Host"),
        property(prefix + "User"),
        property(prefix + "Password"));
  }

  /** A port of null is left out. */
  static String address(String host, Object port) {
    boolean isBareIpv6 = host.matches("[0-9a-fA-F]*:[0-9a-fA-F]*:[0-9a-fA-F:.]*");
    return (isBareIpv6 ? "[" + host + "]" : host) + (port == null ? "" : ":" + port);
  }

  /** Null for a malformed endpoint, which the library refuses in better words. */
  private static URI server(String endpoint) {
    try {
      URI uri = URI.create(endpoint.contains("://") ? endpoint : "https://" + endpoint);
      return uri.getHost() == null ? null : uri;
    } catch (IllegalArgumentException malformed) {
      return null;
    }
  }

  private static Found property(String name) {
    String value = System.getProperty(name, "");
    return value.isEmpty() ? null : new Found(value, name);
  }

  private static String escaped(String text) {
    StringBuilder result = new StringBuilder();
    for (byte b : text.getBytes(StandardCharsets.UTF_8)) {
      boolean isPlain = b > 0 && Character.isLetterOrDigit(b);
      result.append(isPlain ? String.valueOf((char) b) : String.format("%%%02X", b));
    }
    return result.toString();
  }
}
