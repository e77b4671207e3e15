/**
 * Shuffle on object storage, for any engine on the JVM.
 *
 * <pre>{@code
 * try (Client client = new Client(Collections.singletonMap("root", "/data/shuffle"));
 *     Tracker tracker = Tracker.create(client, "my-job")) {
 *   Shuffle shuffle = tracker.registerShuffle(0, 1, 8);
 *   try (Writer writer = client.writer(shuffle, 0, 0)) {
 *     writer.write(3, record, 0, record.length);
 *     tracker.register(writer.commit().location());
 *   }
 *   try (Reader reader = client.reader(tracker.plan(0, 0, 1, 3, 4))) {
 *     Batch batch = new Batch();
 *     while (reader.read(batch)) {
 *       // batch.size() records lie back to back in batch.data().
 *     }
 *   }
 *   tracker.deleteAll();
 * }
 * }</pre>
 *
 * <h2>Threads and waiting</h2>
 *
 * <p>A client, tracker, writer or reader may be called, cancelled and closed from any thread.
 * Closing twice is harmless, and any other use after closing throws. They hold native memory until
 * they are closed: garbage collection does not release it.
 *
 * <p>A blocking call notices an interrupt within 50 ms of waiting. It then cancels its writer,
 * reader or operation, leaves the interrupt flag set, and throws {@link
 * io.dovetail.DovetailException.Cancelled}. A call that is given a timeout of zero never waits.
 *
 * <p>Futures are completed on daemon threads of the client, where callbacks may block. Cancelling
 * the future of an operation cancels the operation. A method that returns a future reports a {@link
 * io.dovetail.DovetailException} through that future.
 *
 * <h2>The native library</h2>
 *
 * <p>It is unpacked from the jar on first use. The system property {@code dovetail.tmpdir} names
 * another folder to unpack it in, and {@code dovetail.library} names an installed {@code
 * libdovetail.so} to load instead. If loading fails, each use throws an {@link
 * java.lang.UnsatisfiedLinkError} with the cause.
 */
package io.dovetail;
