package io.dovetail;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.ArrayList;
import java.util.List;
import java.util.function.LongConsumer;
import org.apache.arrow.c.ArrowArray;
import org.apache.arrow.c.ArrowSchema;
import org.apache.arrow.c.Data;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.BigIntVector;
import org.apache.arrow.vector.VarCharVector;
import org.apache.arrow.vector.VectorSchemaRoot;

/** Rows of an id and a name, in Arrow Java. Closing it fails if any of Arrow's memory is left. */
final class ArrowRows implements AutoCloseable {
  private final BufferAllocator allocator = new RootAllocator();
  private final BigIntVector ids = new BigIntVector("id", allocator);
  private final VarCharVector names = new VarCharVector("name", allocator);
  private final VectorSchemaRoot batch = VectorSchemaRoot.of(ids, names);
  private final ArrowSchema exported = ArrowSchema.allocateNew(allocator);
  final long schema = exported.memoryAddress();

  ArrowRows() {
    Data.exportSchema(allocator, batch.getSchema(), null, exported);
  }

  static String name(long id) {
    return id % 7 == 0 ? null : "né " + id;
  }

  /** Gives {@code use} the address of a batch of these ids, in the same memory as the last. */
  void export(int first, int count, LongConsumer use) {
    batch.getFieldVectors().forEach(vector -> vector.reset());
    for (int row = 0; row < count; row++) {
      ids.setSafe(row, first + row);
      if (name(first + row) != null) {
        names.setSafe(row, name(first + row).getBytes(UTF_8));
      }
    }
    batch.setRowCount(count);
    try (ArrowArray array = ArrowArray.allocateNew(allocator)) {
      Data.exportVectorSchemaRoot(allocator, batch, null, array);
      use.accept(array.memoryAddress());
    }
  }

  /** Each row as its partition, id and name. */
  List<String> read(ArrowReader reader) {
    List<String> rows = new ArrayList<>();
    try (ArrowSchema found = ArrowSchema.allocateNew(allocator)) {
      reader.readSchema(found.memoryAddress());
      try (VectorSchemaRoot read = Data.importVectorSchemaRoot(allocator, found, null)) {
        while (true) {
          try (ArrowArray array = ArrowArray.allocateNew(allocator)) {
            int partition = reader.read(array.memoryAddress());
            if (partition == ArrowReader.END) {
              return rows;
            }
            Data.importIntoVectorSchemaRoot(allocator, array, read, null);
            for (int row = 0; row < read.getRowCount(); row++) {
              Object id = read.getVector("id").getObject(row);
              rows.add(partition + " " + id + " " + read.getVector("name").getObject(row));
            }
          }
        }
      }
    }
  }

  /** What {@link #read} gives for ids that were dealt out in turn. */
  static List<String> dealt(int count, int partitions) {
    List<String> rows = new ArrayList<>();
    for (int partition = 0; partition < partitions; partition++) {
      for (int id = partition; id < count; id += partitions) {
        rows.add(partition + " " + id + " " + name(id));
      }
    }
    return rows;
  }

  @Override
  public void close() {
    exported.release();
    exported.close();
    batch.close();
    allocator.close();
  }
}
