package io.dovetail;

import static io.dovetail.Job.assertFails;
import static io.dovetail.Job.settings;
import static io.dovetail.testing.FileTree.files;
import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static java.util.Arrays.asList;
import static java.util.Collections.emptyList;
import static java.util.Collections.singletonList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.BufferedReader;
import java.io.File;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.RandomAccessFile;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.util.HashMap;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.function.ThrowingConsumer;
import org.junit.jupiter.api.io.TempDir;

/** Each test loads the API afresh, in class loaders or JVMs of its own. */
class LibraryTest {
  private static final Path BUILT =
      Paths.get(System.getProperty("dovetail.top"), "target/native/libdovetail.so");
  private static final URL CLASSES =
      Client.class.getProtectionDomain().getCodeSource().getLocation();
  private static final String ARCHITECTURE = System.getProperty("os.arch");

  @TempDir Path folder;

  @AfterEach
  void clearProperties() {
    System.clearProperty("dovetail.tmpdir");
    System.clearProperty("dovetail.library");
  }

  private static URLClassLoader newLoader() {
    return new URLClassLoader(new URL[] {CLASSES}, null);
  }

  private void use(ClassLoader loader) throws Throwable {
    Class<?> type = loader.loadClass(Client.class.getName());
    try (AutoCloseable client =
        (AutoCloseable)
            type.getConstructor(Map.class).newInstance(settings("root", folder + "/root"))) {
      assertTrue(
          ((Map<?, ?>) type.getMethod("counters").invoke(client)).containsKey("memory.used"));
    } catch (InvocationTargetException e) {
      throw e.getCause();
    }
    Throwable refusal =
        assertThrows(
                InvocationTargetException.class,
                () -> type.getConstructor(Map.class).newInstance(settings()))
            .getCause();
    assertSame(loader, refusal.getClass().getClassLoader());
  }

  private void useFromTwoLoaders() throws Throwable {
    Path unpacked = folder.resolve("made/on demand");
    System.setProperty("dovetail.tmpdir", unpacked.toString());
    try (URLClassLoader first = newLoader();
        URLClassLoader second = newLoader()) {
      use(first);
      use(second);
      use(first);
    }
    assertTrue(Files.isDirectory(unpacked));
    assertEquals(emptyList(), files(unpacked));
  }

  @Test
  void twoLoadersUnpackItAndLeaveNoCopy() throws Throwable {
    useFromTwoLoaders();
  }

  @Test
  void twoLoadersShareAnInstalledFile() throws Throwable {
    System.setProperty("dovetail.library", BUILT.toString());
    useFromTwoLoaders();
  }

  @Test
  void anUnusableFolderIsNamedWithTheRemedy() throws IOException {
    Path notAFolder = Files.createFile(folder.resolve("file"));
    // Not even root can make a file in /proc.
    for (String unusable : asList(notAFolder.toString(), "/proc")) {
      System.setProperty("dovetail.tmpdir", unusable);
      assertInstanceOf(
          IOException.class, failsTwice(newLoader(), unusable, "dovetail.tmpdir").getCause());
    }
  }

  @Test
  void anInstalledLibraryNeedsNoFolder() throws Throwable {
    System.setProperty("dovetail.tmpdir", "/proc");
    System.setProperty("dovetail.library", copyLibrary(file -> {}).toString());
    try (URLClassLoader loader = newLoader()) {
      use(loader);
    }
  }

  @Test
  void anInterruptDoesNotSpoilTheFirstLoad() throws Throwable {
    try (URLClassLoader loader = newLoader()) {
      Thread.currentThread().interrupt();
      try {
        Class.forName(Library.class.getName(), true, loader);
      } finally {
        assertTrue(Thread.interrupted());
      }
      use(loader);
    }
  }

  @Test
  void aMissingLibraryIsNamed() throws IOException {
    System.setProperty("dovetail.library", folder + "/absent.so");
    failsTwice(newLoader(), "absent.so (No such file", "Correct that property");
  }

  @Test
  void aLibraryForAnotherProcessorGivesTheCauseEachTime() throws Throwable {
    boolean onArm = ARCHITECTURE.equals("aarch64");
    int elfMachine = 18;
    isRefused(
        "built for " + (onArm ? "amd64" : "aarch64") + ", and this JVM is " + ARCHITECTURE,
        file -> {
          file.seek(elfMachine);
          file.write(onArm ? 62 : 183);
        });
  }

  @Test
  void aLibraryForANewerGlibcGivesTheCauseEachTime() throws Throwable {
    String message =
        isRefused(
            "version `GLIBC_9.",
            file -> {
              byte[] start = new byte[1 << 18];
              file.readFully(start);
              file.seek(0);
              file.writeBytes(new String(start, ISO_8859_1).replace("GLIBC_2.", "GLIBC_9."));
            });
    assertTrue(message.contains("built for a newer glibc"), message);
  }

  @Test
  void aHalfCopiedLibraryIsNotLoaded() throws Throwable {
    isRefused("cut short", file -> file.setLength(file.length() / 4));
    isRefused("not a Linux library", file -> file.setLength(0));
  }

  @Test
  void eightJvmsShareAFolderAndClearWhatAKilledOneLeft() throws Exception {
    Path shared = Files.createDirectory(folder.resolve("shared"));
    File abandoned = Files.createFile(shared.resolve("libdovetail-unpacked-1.so")).toFile();
    File installed = Files.createFile(shared.resolve("libdovetail-1.so")).toFile();
    assertTrue(abandoned.setLastModified(0) && installed.setLastModified(0));

    Map<Process, BufferedReader> jvms = new HashMap<>();
    try {
      for (int i = 0; i < 8; i++) {
        Process jvm = firstUse(shared).start();
        jvms.put(jvm, new BufferedReader(new InputStreamReader(jvm.getInputStream(), ISO_8859_1)));
      }
      for (BufferedReader output : jvms.values()) {
        assertEquals("ready", output.readLine());
      }
      for (Process jvm : jvms.keySet()) {
        jvm.getOutputStream().close();
      }
      for (Process jvm : jvms.keySet()) {
        assertEquals("loaded on " + ARCHITECTURE, jvms.get(jvm).readLine());
        assertEquals(0, jvm.waitFor());
      }
    } finally {
      jvms.keySet().forEach(Process::destroyForcibly);
    }
    assertEquals(singletonList(installed), files(shared));
  }

  private ProcessBuilder firstUse(Path unpackIn) {
    return new ProcessBuilder(
            System.getProperty("java.home") + "/bin/java",
            "-XX:+UseSerialGC",
            "-XX:TieredStopAtLevel=1",
            "-Ddovetail.tmpdir=" + unpackIn,
            "-cp",
            System.getProperty("java.class.path"),
            FirstUse.class.getName(),
            folder + "/root")
        .redirectError(ProcessBuilder.Redirect.INHERIT);
  }

  /** Makes a changed copy of the library, laid out as in a jar. */
  private Path copyLibrary(ThrowingConsumer<RandomAccessFile> change) throws Throwable {
    Path copy = folder.resolve("jar/io/dovetail/linux-" + ARCHITECTURE + "/libdovetail.so");
    Files.createDirectories(copy.getParent());
    Files.copy(BUILT, copy, StandardCopyOption.REPLACE_EXISTING);
    try (RandomAccessFile file = new RandomAccessFile(copy.toFile(), "rw")) {
      change.accept(file);
    }
    return copy;
  }

  /** Tries the changed library as an installed file, and as the jar's own. */
  private String isRefused(String cause, ThrowingConsumer<RandomAccessFile> change)
      throws Throwable {
    System.setProperty("dovetail.library", copyLibrary(change).toString());
    failsTwice(newLoader(), cause, "Use a release build");

    Path unpacked = folder.resolve("unpacked");
    System.clearProperty("dovetail.library");
    System.setProperty("dovetail.tmpdir", unpacked.toString());
    URL[] path = {folder.resolve("jar").toUri().toURL(), CLASSES};
    Throwable error = failsTwice(new URLClassLoader(path, null), cause, "Use a release build");
    assertEquals(emptyList(), files(unpacked));
    return error.getMessage();
  }

  private UnsatisfiedLinkError failsTwice(URLClassLoader fresh, String cause, String remedy)
      throws IOException {
    try (URLClassLoader loader = fresh) {
      Throwable first = assertFails(UnsatisfiedLinkError.class, cause, () -> use(loader));
      UnsatisfiedLinkError second =
          assertFails(UnsatisfiedLinkError.class, remedy, () -> use(loader));
      assertEquals(first.getMessage(), second.getMessage());
      return second;
    }
  }
}
