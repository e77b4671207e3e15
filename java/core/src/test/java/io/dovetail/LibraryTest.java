package io.dovetail;

import static io.dovetail.Job.assertFails;
import static io.dovetail.Job.files;
import static io.dovetail.Job.settings;
import static java.util.Collections.emptyList;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertInstanceOf;
import static org.junit.jupiter.api.Assertions.assertSame;
import static org.junit.jupiter.api.Assertions.assertThrows;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.IOException;
import java.lang.reflect.InvocationTargetException;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Map;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Each test loads the API afresh, in class loaders of its own. */
class LibraryTest {
  private static final Path BUILT =
      Paths.get(System.getProperty("dovetail.top"), "target/native/libdovetail.so");

  @TempDir Path folder;

  @AfterEach
  void clearProperties() {
    System.clearProperty("dovetail.tmpdir");
    System.clearProperty("dovetail.library");
  }

  private static URLClassLoader newLoader() {
    URL classes = Client.class.getProtectionDomain().getCodeSource().getLocation();
    return new URLClassLoader(new URL[] {classes}, null);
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
    System.setProperty("dovetail.tmpdir", notAFolder.toString());
    assertInstanceOf(
        IOException.class, failsTwice(notAFolder.toString(), "dovetail.tmpdir").getCause());
  }

  @Test
  void aLibraryForAnotherMachineGivesTheRealCauseEachTime() throws IOException {
    byte[] library = Files.readAllBytes(BUILT);
    int elfMachine = 18;
    library[elfMachine] = 21; // 64-bit PowerPC
    Path foreign = Files.write(folder.resolve("libdovetail.so"), library);
    System.setProperty("dovetail.library", foreign.toString());
    assertInstanceOf(
        UnsatisfiedLinkError.class, failsTwice("Power PC", "dovetail.library").getCause());
  }

  private UnsatisfiedLinkError failsTwice(String cause, String remedy) throws IOException {
    try (URLClassLoader loader = newLoader()) {
      assertFails(UnsatisfiedLinkError.class, remedy, () -> use(loader));
      return assertFails(UnsatisfiedLinkError.class, cause, () -> use(loader));
    }
  }
}
