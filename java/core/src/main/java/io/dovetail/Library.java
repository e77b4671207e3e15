package io.dovetail;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/** Loads the native library once for this class loader, and remembers why if that fails. */
final class Library {
  private static final String FILE_PROPERTY = "dovetail.library";
  private static final String FOLDER_PROPERTY = "dovetail.tmpdir";

  private static final Throwable FAILURE = tryToLoad();

  private Library() {}

  /** Comes before any native call that does not take a handle. */
  static void require() {
    if (FAILURE != null) {
      throw linkError(FAILURE.getMessage(), FAILURE.getCause());
    }
  }

  private static Throwable tryToLoad() {
    try {
      String installed = System.getProperty(FILE_PROPERTY, "");
      if (installed.isEmpty()) {
        loadFromJar();
      } else {
        loadInstalled(installed);
      }
      return null;
    } catch (UnsatisfiedLinkError e) {
      return e;
    }
  }

  private static void loadFromJar() {
    String platform =
        (System.getProperty("os.name") + "-" + System.getProperty("os.arch"))
            .toLowerCase(Locale.ROOT);
    try (InputStream library = Library.class.getResourceAsStream(platform + "/libdovetail.so")) {
      if (library == null) {
        throw new IOException("the jar has none for " + platform);
      }
      loadCopy(library);
      bind();
    } catch (IOException | LinkageError | RuntimeException e) {
      throw linkError(
          "Cannot load Dovetail's native library by way of "
              + folder()
              + ": "
              + e
              + ". Set the system property "
              + FOLDER_PROPERTY
              + " to a writable folder that allows execution, or "
              + FILE_PROPERTY
              + " to a libdovetail.so built for this machine.",
          e);
    }
  }

  private static void loadInstalled(String file) {
    try {
      Path path = Paths.get(file).toAbsolutePath();
      try {
        System.load(path.toString());
      } catch (UnsatisfiedLinkError e) {
        // The JVM ties a file to one class loader, and says so only in words.
        if (!String.valueOf(e.getMessage()).contains("another classloader")) {
          throw e;
        }
        try (InputStream library = Files.newInputStream(path)) {
          loadCopy(library);
        }
      }
      bind();
    } catch (IOException | LinkageError | RuntimeException e) {
      throw linkError(
          "Cannot load Dovetail's native library "
              + file
              + ": "
              + e
              + ". Set the system property "
              + FILE_PROPERTY
              + " to this release's libdovetail.so for this machine.",
          e);
    }
  }

  /** A private copy is never seen half written, and is not needed once it is mapped. */
  private static void loadCopy(InputStream library) throws IOException {
    Path folder = Paths.get(folder()).toAbsolutePath();
    if (!Files.isDirectory(folder)) {
      Files.createDirectories(folder);
    }
    Path copy = Files.createTempFile(folder, "libdovetail-", ".so");
    try {
      // Files.copy would replace the file, and lose its owner-only permissions.
      try (OutputStream out = Files.newOutputStream(copy)) {
        byte[] buffer = new byte[1 << 16];
        for (int length; (length = library.read(buffer)) >= 0; ) {
          out.write(buffer, 0, length);
        }
      }
      System.load(copy.toString());
    } finally {
      Files.deleteIfExists(copy);
    }
  }

  private static void bind() {
    int found = Native.abiVersion();
    if (found != Native.ABI_VERSION) {
      throw new UnsatisfiedLinkError(
          "it has ABI version " + found + ", and this jar needs " + Native.ABI_VERSION);
    }
    Native.bind();
  }

  private static String folder() {
    String folder = System.getProperty(FOLDER_PROPERTY, "");
    return folder.isEmpty() ? System.getProperty("java.io.tmpdir") : folder;
  }

  private static UnsatisfiedLinkError linkError(String message, Throwable cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError(message);
    error.initCause(cause);
    return error;
  }
}
