// Arrow batches for the C peer, built and read by hand.

// The structs of Arrow's C data and stream interfaces, whose layout its specification fixes.
struct ArrowSchema {
  const char *format, *name, *metadata;
  int64_t flags, n_children;
  struct ArrowSchema **children, *dictionary;
  void (*release)(struct ArrowSchema *);
  void *private_data;
};

struct ArrowArray {
  int64_t length, null_count, offset, n_buffers, n_children;
  const void **buffers;
  struct ArrowArray **children, *dictionary;
  void (*release)(struct ArrowArray *);
  void *private_data;
};

struct ArrowArrayStream {
  int (*get_schema)(struct ArrowArrayStream *, struct ArrowSchema *);
  int (*get_next)(struct ArrowArrayStream *, struct ArrowArray *);
  const char *(*get_last_error)(struct ArrowArrayStream *);
  void (*release)(struct ArrowArrayStream *);
  void *private_data;
};

static void release_schema(struct ArrowSchema *schema) { schema->release = NULL; }
static void release_array(struct ArrowArray *array) { array->release = NULL; }

// Gives the length, which is 0 for a null.
static int32_t make_name(int64_t id, char *name) {
  return id % 7 == 0 ? 0 : sprintf(name, "né %d", (int)id);
}

static void write_arrow(const char *root) {
  enum { NULLABLE = 2 };
  static int64_t ids[RECORDS];
  static int32_t offsets[RECORDS + 1];
  static uint32_t partitions[RECORDS];
  static uint8_t valid[RECORDS / 8 + 1];
  static char text[RECORDS * 16];
  for (int id = 0; id < RECORDS; id++) {
    ids[id] = id;
    partitions[id] = id % PARTITIONS;
    offsets[id + 1] = offsets[id] + make_name(id, text + offsets[id]);
    valid[id / 8] |= (id % 7 != 0) << id % 8;
  }
  struct ArrowSchema id = {.format = "l", .name = "id", .flags = NULLABLE, .release = release_schema};
  struct ArrowSchema name = {.format = "u", .name = "name", .flags = NULLABLE, .release = release_schema};
  struct ArrowSchema *fields[] = {&id, &name};
  struct ArrowSchema schema = {.format = "+s", .n_children = 2, .children = fields, .release = release_schema};
  const void *of_ids[] = {NULL, ids}, *of_names[] = {valid, offsets, text}, *of_rows[] = {NULL};
  struct ArrowArray first = {RECORDS, 0, 0, 2, .buffers = of_ids, .release = release_array};
  struct ArrowArray second = {RECORDS, -1, 0, 3, .buffers = of_names, .release = release_array};
  struct ArrowArray *columns[] = {&first, &second};
  struct ArrowArray batch = {RECORDS, 0, 0, 1, 2, of_rows, columns, .release = release_array};

  job j = start_job(root, 1, PARTITIONS);
  dovetail_handle writer;
  OK(dovetail_arrow_writer_new(j.client, j.shuffle, 0, 0, NULL, &schema, &writer));
  OK(dovetail_arrow_writer_write_rows(writer, &schema, &batch, partitions, RECORDS, DOVETAIL_FOREVER));
  RESULT(commit);
  const uint64_t *rows;
  OK(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &commit));
  OK(dovetail_result_rows(commit.owner, &rows));
  CHECK(commit.partition_count == PARTITIONS && rows[PARTITIONS - 1] == RECORDS / PARTITIONS);
  OK(dovetail_free(commit.owner));
  publish(j, writer);
  send_plan(j);
}

static void read_arrow(const char *root) {
  dovetail_setting setting = {"root", root};
  dovetail_bytes plan = receive_plan();
  dovetail_handle client, reader;
  struct ArrowArrayStream stream;
  struct ArrowArray batch;
  OK(dovetail_client_new(&setting, 1, &client));
  OK(dovetail_arrow_reader_new(client, &plan, 1, &reader, &stream));
  for (int partition = 0; partition < PARTITIONS; partition++) {
    CHECK(stream.get_next(&stream, &batch) == 0 && batch.length == RECORDS / PARTITIONS);
    const int64_t *ids = batch.children[0]->buffers[1];
    const uint8_t *valid = batch.children[1]->buffers[0];
    const int32_t *offsets = batch.children[1]->buffers[1];
    const char *text = batch.children[1]->buffers[2];
    for (int row = 0; row < batch.length; row++) {
      char name[16];
      int32_t length = make_name(ids[row], name);
      CHECK(ids[row] == partition + row * PARTITIONS && (valid[row / 8] >> row % 8 & 1) == (length > 0));
      CHECK(offsets[row + 1] - offsets[row] == length && !memcmp(text + offsets[row], name, length));
    }
    batch.release(&batch);
  }
  CHECK(stream.get_next(&stream, &batch) == 0 && batch.release == NULL);
  stream.release(&stream);
  OK(dovetail_free(reader));
  OK(dovetail_free(client));
}
