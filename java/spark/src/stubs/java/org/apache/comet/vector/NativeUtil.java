package org.apache.comet.vector;

public class NativeUtil {
  public native void close();
}
