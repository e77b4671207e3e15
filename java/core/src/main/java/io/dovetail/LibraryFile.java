package io.dovetail;

import java.io.File;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.concurrent.TimeUnit;

/** Unpacks the native library's file, and checks one before the JVM maps it. */
final class LibraryFile {
  private static final String PREFIX = "libdovetail-unpacked-";
  private static final String SUFFIX = ".so";

  /** A live JVM keeps its copy for about a second. */
  private static final long ABANDONED_MILLIS = TimeUnit.MINUTES.toMillis(10);

  // The header of a 64-bit, little-endian ELF file.
  private static final int HEADER_BYTES = 64;
  private static final int MAGIC = 0x464c457f;
  private static final int MACHINE_AT = 18;
  private static final int SECTIONS_AT = 40;
  private static final int SECTION_BYTES_AT = 58;
  private static final int SECTION_COUNT_AT = 60;
  private static final int MACHINE_AMD64 = 62;
  private static final int MACHINE_AARCH64 = 183;

  /** The folder is at fault, not the library. */
  static final class CannotUnpack extends IOException {
    private static final long serialVersionUID = 1;

    CannotUnpack(Exception cause) {
      super(cause);
    }

    @Override
    public String toString() {
      return getMessage();
    }
  }

  private LibraryFile() {}

  /** Writes a file that only this user can read, and that no other JVM will use. */
  static Path unpack(InputStream library, String folderName) throws CannotUnpack {
    Path copy = null;
    try {
      Path folder = Paths.get(folderName).toAbsolutePath();
      if (!Files.isDirectory(folder)) {
        Files.createDirectories(folder);
      }
      discardAbandoned(folder);
      copy = Files.createTempFile(folder, PREFIX, SUFFIX);
      // Files.copy would lose the owner-only permissions, and on Java 8 the streams of Files fail
      // if the task that happens to load the library is interrupted.
      try (OutputStream out = new FileOutputStream(copy.toFile())) {
        byte[] buffer = new byte[1 << 16];
        for (int length; (length = library.read(buffer)) >= 0; ) {
          out.write(buffer, 0, length);
        }
      }
      return copy;
    } catch (IOException | InvalidPathException e) {
      if (copy != null) {
        discard(copy);
      }
      throw new CannotUnpack(e);
    }
  }

  /** A copy that cannot be deleted is no reason to fail, and a later JVM tries again. */
  static void discard(Path copy) {
    copy.toFile().delete();
  }

  /** A JVM that is killed while it loads the library leaves its copy. */
  private static void discardAbandoned(Path folder) {
    File[] copies =
        folder.toFile().listFiles((in, name) -> name.startsWith(PREFIX) && name.endsWith(SUFFIX));
    for (File copy : copies == null ? new File[0] : copies) {
      if (System.currentTimeMillis() - copy.lastModified() > ABANDONED_MILLIS) {
        discard(copy.toPath());
      }
    }
  }

  /**
   * The dynamic linker reports a library for another processor as a missing file, and crashes the
   * process on one that is cut short.
   */
  static void requireLoadable(Path path) throws IOException {
    ByteBuffer header = ByteBuffer.allocate(HEADER_BYTES).order(ByteOrder.LITTLE_ENDIAN);
    long length;
    try (RandomAccessFile file = new RandomAccessFile(path.toFile(), "r")) {
      length = file.length();
      file.readFully(header.array(), 0, (int) Math.min(length, HEADER_BYTES));
    }
    if (length < HEADER_BYTES || header.getInt(0) != MAGIC) {
      throw new UnsatisfiedLinkError("it is not a Linux library");
    }
    String built = processor(header.getChar(MACHINE_AT));
    String running = System.getProperty("os.arch");
    if (built != null && !built.equals(running)) {
      throw new UnsatisfiedLinkError("it was built for " + built + ", and this JVM is " + running);
    }
    // Linkers put the table of sections last.
    long expected =
        header.getLong(SECTIONS_AT)
            + (long) header.getChar(SECTION_BYTES_AT) * header.getChar(SECTION_COUNT_AT);
    if (length < expected) {
      throw new UnsatisfiedLinkError(
          "it is cut short, at " + length + " of " + expected + " bytes");
    }
  }

  /** As {@code os.arch} names it. The JVM explains a mismatch with any other. */
  private static String processor(int machine) {
    return machine == MACHINE_AMD64 ? "amd64" : machine == MACHINE_AARCH64 ? "aarch64" : null;
  }
}
