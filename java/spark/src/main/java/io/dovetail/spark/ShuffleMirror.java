package io.dovetail.spark;

import io.dovetail.Client;
import io.dovetail.Plan;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import org.apache.spark.storage.BlockManagerId;

/**
 * An executor's table of one shuffle's locations, so that each is parsed once, not by each task.
 */
final class ShuffleMirror {
  private final Tracker tracker;
  private final BlockManagerId[] registered;
  private boolean closed;

  ShuffleMirror(Client client, Shuffle shuffle) {
    tracker = Tracker.mirror(client, shuffle);
    registered = new BlockManagerId[shuffle.maps()];
  }

  /**
   * Plans exactly the attempts in the request, or returns null if closed. Around a rerun, two tasks
   * can hold different attempts of one map, so updating and planning are one step.
   */
  synchronized Plan plan(ReadRequest request) {
    if (closed) {
      return null;
    }
    int[] maps = new int[request.outputs.size()];
    for (int i = 0; i < maps.length; i++) {
      ReadRequest.Output output = request.outputs.get(i);
      maps[i] = output.mapIndex;
      if (!output.address.equals(registered[output.mapIndex])) {
        tracker.replace(OutputAddress.location(output.address));
      }
      // Spark interns addresses, so the next comparison ends at the reference.
      registered[output.mapIndex] = output.address;
    }
    return tracker.plan(request.shuffleId, maps, request.startPartition, request.endPartition);
  }

  synchronized void close() {
    closed = true;
    tracker.close();
  }
}
