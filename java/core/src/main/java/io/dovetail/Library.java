package io.dovetail;

import java.io.FileInputStream;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Locale;

/** Loads the native library once for this class loader, and remembers why if that fails. */
final class Library {
  private static final String FILE_PROPERTY = "dovetail.library";
  private static final String FOLDER_PROPERTY = "dovetail.tmpdir";

  // The JVM and the dynamic linker say why they failed only in words.
  private static final String ALREADY_LOADED = "another classloader";
  private static final String NOT_EXECUTABLE = "failed to map segment";
  private static final String NEWER_GLIBC = "version `GLIBC_";

  private static final String USE_ANOTHER_FOLDER =
      "Set the system property "
          + FOLDER_PROPERTY
          + " to a writable folder that is not mounted noexec, or "
          + FILE_PROPERTY
          + " to an installed libdovetail.so.";
  private static final String USE_ANOTHER_BUILD =
      "Use a release build, which runs on x86-64 and aarch64 Linux with glibc 2.17 or later, or set"
          + " the system property "
          + FILE_PROPERTY
          + " to a libdovetail.so of this version that was built for this machine.";

  private static final UnsatisfiedLinkError FAILURE = tryToLoad();

  private Library() {}

  /** Comes before any native call that does not take a handle. */
  static void require() {
    if (FAILURE != null) {
      throw linkError(FAILURE.getMessage(), FAILURE.getCause());
    }
  }

  /** An error thrown from here would reach later callers as a bare NoClassDefFoundError. */
  private static UnsatisfiedLinkError tryToLoad() {
    String installed = System.getProperty(FILE_PROPERTY, "").trim();
    try {
      if (installed.isEmpty()) {
        loadFromJar();
      } else {
        loadInstalled(Paths.get(installed).toAbsolutePath());
      }
      bind();
      return null;
    } catch (IOException | LinkageError | RuntimeException e) {
      String source =
          installed.isEmpty()
              ? "from the jar, by way of " + folder()
              : installed + ", which " + FILE_PROPERTY + " names";
      return linkError(
          "Cannot load Dovetail's native library " + source + ": " + e + ". " + remedy(e), e);
    }
  }

  private static String remedy(Throwable failure) {
    if (failure instanceof FileNotFoundException) {
      return "Correct that property, or remove it to use the jar's own library.";
    }
    if (says(failure, NOT_EXECUTABLE)) {
      return "The folder is probably mounted noexec. " + USE_ANOTHER_FOLDER;
    }
    if (says(failure, NEWER_GLIBC)) {
      return "It was built for a newer glibc than this machine has. " + USE_ANOTHER_BUILD;
    }
    return failure instanceof LibraryFile.CannotUnpack ? USE_ANOTHER_FOLDER : USE_ANOTHER_BUILD;
  }

  private static boolean says(Throwable failure, String words) {
    return String.valueOf(failure.getMessage()).contains(words);
  }

  private static void loadFromJar() throws IOException {
    String platform =
        (System.getProperty("os.name") + "-" + System.getProperty("os.arch"))
            .toLowerCase(Locale.ROOT);
    try (InputStream library = Library.class.getResourceAsStream(platform + "/libdovetail.so")) {
      if (library == null) {
        throw new UnsatisfiedLinkError("the jar has none for " + platform);
      }
      loadCopy(library);
    }
  }

  private static void loadInstalled(Path file) throws IOException {
    try {
      load(file);
    } catch (UnsatisfiedLinkError e) {
      // The JVM ties a file to one class loader. A copy helps with that, and with a noexec mount.
      if (!says(e, ALREADY_LOADED) && !says(e, NOT_EXECUTABLE)) {
        throw e;
      }
      try (InputStream library = new FileInputStream(file.toFile())) {
        loadCopy(library);
      }
    }
  }

  /** A private copy is never seen half written, and is not needed once it is mapped. */
  private static void loadCopy(InputStream library) throws IOException {
    Path copy = LibraryFile.unpack(library, folder());
    try {
      load(copy);
    } finally {
      LibraryFile.discard(copy);
    }
  }

  private static void load(Path file) throws IOException {
    LibraryFile.requireLoadable(file);
    System.load(file.toString());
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
    String folder = System.getProperty(FOLDER_PROPERTY, "").trim();
    return folder.isEmpty() ? System.getProperty("java.io.tmpdir") : folder;
  }

  private static UnsatisfiedLinkError linkError(String message, Throwable cause) {
    UnsatisfiedLinkError error = new UnsatisfiedLinkError(message);
    error.initCause(cause);
    return error;
  }
}
