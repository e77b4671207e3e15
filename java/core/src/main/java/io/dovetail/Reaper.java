package io.dovetail;

/**
 * For an engine whose jobs die with their driver. From its first tracker on, until it is closed, it
 * deletes in the background those dead applications in the client's roots that any reaper started.
 * It never touches one that {@link Tracker#create} started. With {@code lease.timeout=off} it
 * deletes nothing, and its applications are never reaped.
 */
public final class Reaper implements AutoCloseable {
  private final Client client;
  private final long handle;

  /** Makes a reaper. It sends no request. */
  public Reaper(Client client) {
    this.client = client;
    this.handle = Native.newReaper(client.handle);
  }

  /**
   * As {@link Tracker#create}, but the application has no snapshots, and reapers delete it once it
   * has died.
   */
  public Tracker tracker(String application) {
    return new Tracker(client, Native.reaperTracker(handle, Native.utf8(application)));
  }

  /** Stops reaping. Its trackers stay open. */
  @Override
  public void close() {
    Native.free(handle);
  }
}
