import io.dovetail.ArrowReader;
import io.dovetail.ArrowWriter;
import io.dovetail.Client;
import io.dovetail.Location;
import io.dovetail.Plan;
import io.dovetail.Shuffle;
import io.dovetail.Tracker;
import io.dovetail.WriterOptions;
import java.util.Collections;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/**
 * Shuffles the numbers below a million by their last digit, with Arrow Java, and adds up each
 * partition. Its argument is a root. It needs arrow-c-data and one of Arrow's allocators.
 */
public final class ArrowShuffle {
  private static final int MAPS = 4;
  private static final int PARTITIONS = 10;
  private static final int BATCHES = 25;
  private static final int BATCH_ROWS = 10_000;

  private ArrowShuffle() {}

  /** Runs the maps and then the reducers. Each could be in a process of its own. */
  public static void main(String[] arguments) {
    try (BufferAllocator allocator = new RootAllocator();
        Client client = new Client(Collections.singletonMap("root", arguments[0]));
        Tracker tracker = Tracker.create(client, "arrow-example")) {
      Shuffle shuffle = tracker.registerShuffle(0, MAPS, PARTITIONS);
      for (int map = 0; map < MAPS; map++) {
        tracker.register(runMap(allocator, client, shuffle, map));
      }
      for (int partition = 0; partition < PARTITIONS; partition++) {
        Plan plan = tracker.plan(shuffle.id(), 0, MAPS, partition, partition + 1);
        System.out.println("partition " + partition + ": " + sum(allocator, client, plan));
      }
      tracker.deleteAll();
    }
  }

  private static Location runMap(
      BufferAllocator allocator, Client client, Shuffle shuffle, int map) {
    BigIntVector numbers = new BigIntVector("n", allocator);
    try (VectorSchemaRoot batch = VectorSchemaRoot.of(numbers);
        ArrowSchema schema = ArrowSchema.allocateNew(allocator);
        ArrowArray array = ArrowArray.allocateNew(allocator)) {
      Data.exportSchema(allocator, batch.getSchema(), null, schema);
      try (ArrowWriter writer =
          client.arrowWriter(shuffle, map, 0, WriterOptions.DEFAULT, schema.memoryAddress())) {
        int[] partitions = new int[BATCH_ROWS];
        long next = (long) map * BATCHES * BATCH_ROWS;
        for (int i = 0; i < BATCHES; i++) {
          for (int row = 0; row < BATCH_ROWS; row++, next++) {
            numbers.setSafe(row, next);
            partitions[row] = (int) (next % PARTITIONS);
          }
          batch.setRowCount(BATCH_ROWS);
          Data.exportVectorSchemaRoot(allocator, batch, null, array);
          writer.write(partitions, schema.memoryAddress(), array.memoryAddress());
        }
        return writer.commit().location();
      } finally {
        schema.release();
      }
    }
  }

  private static long sum(BufferAllocator allocator, Client client, Plan plan) {
    try (ArrowReader reader = client.arrowReader(plan);
        ArrowSchema schema = ArrowSchema.allocateNew(allocator)) {
      reader.readSchema(schema.memoryAddress());
      try (VectorSchemaRoot batch = Data.importVectorSchemaRoot(allocator, schema, null)) {
        long sum = 0;
        while (true) {
          try (ArrowArray array = ArrowArray.allocateNew(allocator)) {
            if (reader.read(array.memoryAddress()) == ArrowReader.END) {
              return sum;
            }
            Data.importIntoVectorSchemaRoot(allocator, array, batch, null);
          }
          BigIntVector numbers = (BigIntVector) batch.getVector("n");
          for (int row = 0; row < batch.getRowCount(); row++) {
            sum += numbers.get(row);
          }
        }
      }
    }
  }
}
