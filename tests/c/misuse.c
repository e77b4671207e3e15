// Each mistake that a caller can make is an error with a message, and loses nothing.
#include "check.h"

static void bad_handles(job j) {
  dovetail_handle writer = new_writer(j, 0, 0), stale = new_writer(j, 0, 1), out = 0;
  OK(dovetail_free(stale));
  dovetail_handle newer = new_writer(j, 0, 2);
  CHECK(newer != stale);

  const struct {
    dovetail_handle handle;
    const char *words;
  } cases[] = {{0, "null"}, {stale, "closed"}, {7, "not a handle"}, {j.owner, "is a result"}};
  for (size_t i = 0; i < COUNT(cases); i++) {
    dovetail_handle bad = cases[i].handle;
    const char *words = cases[i].words;
    char text[256];
    RESULT(result);
    INVALID(dovetail_client_counters(bad, &result), words);
    INVALID(dovetail_client_next_ready(bad, DOVETAIL_FOREVER, &out), words);
    INVALID(dovetail_writer_new(bad, j.shuffle, 0, 0, NULL, &out), words);
    INVALID(write_one(bad, 0, text_bytes("x")), words);
    INVALID(dovetail_writer_commit(bad, DOVETAIL_FOREVER, NULL), words);
    INVALID(dovetail_writer_abort(bad, &out), words);
    INVALID(read_text(bad, DOVETAIL_FOREVER, text), words);
    INVALID(dovetail_tracker_missing(bad, 0, &result), words);
    INVALID(dovetail_tracker_delete_all(bad, &out), words);
    INVALID(dovetail_wait(bad, DOVETAIL_FOREVER, NULL), words);
    CHECK(out == 0 && result.owner == 0);
  }
  INVALID(dovetail_writer_commit(j.tracker, 0, NULL), "is a tracker, not a writer");
  INVALID(dovetail_watch(j.client), "can be watched");
  INVALID(dovetail_cancel(stale), "closed");
  INVALID(dovetail_free(stale), "closed");
  OK(dovetail_free(0));
  OK(dovetail_free(writer));
  OK(dovetail_free(newer));
}

static void bad_pointers(job j, const char *root) {
  dovetail_handle out;
  dovetail_setting good = {"root", root}, no_value = {"root", NULL}, not_utf8 = {"root", "\xff"};
  dovetail_setting misspelt[] = {good, {"memroy", "1GiB"}};
  INVALID(dovetail_client_new(NULL, 1, &out), "`settings` is NULL");
  INVALID(dovetail_client_new(NULL, 0, &out), "root");
  INVALID(dovetail_client_new(&good, 1, NULL), "`client` is NULL");
  INVALID(dovetail_client_new(&good, (size_t)-1, &out), "impossible length");
  INVALID(dovetail_client_new(&no_value, 1, &out), "`root` is NULL");
  INVALID(dovetail_client_new(&not_utf8, 1, &out), "UTF-8");
  INVALID(dovetail_client_new(misspelt, 2, &out), "memroy");
  INVALID(dovetail_tracker_new(j.client, NULL, &out), "`application` is NULL");
  INVALID(dovetail_tracker_shuffles(j.tracker, NULL), "`result` is NULL");
  INVALID(dovetail_reader_new(j.client, NULL, 2, &out), "`plans` is NULL");

  dovetail_result unsized = {0};
  dovetail_writer_options larger = {.size = sizeof larger + 8};
  INVALID(dovetail_tracker_shuffles(j.tracker, &unsized), "`result->size` is 0");
  INVALID(dovetail_writer_new(j.client, j.shuffle, 0, 0, &larger, &out), "`options->size`");
}

static void bad_values(job j) {
  dovetail_handle out;
  RESULT(result);
  for (size_t length = 0; length < j.shuffle.length; length++) {
    dovetail_bytes cut = {j.shuffle.data, length};
    INVALID(dovetail_writer_new(j.client, cut, 0, 0, NULL, &out), "shuffle");
  }
  INVALID(dovetail_reader_new(j.client, &j.shuffle, 1, &out), "plan");
  INVALID(dovetail_location_describe(j.shuffle, &result), "location");
  INVALID(dovetail_writer_new(j.client, j.shuffle, 9, 0, NULL, &out), "map");
  INVALID(dovetail_tracker_plan(j.tracker, 0, 1, 0, 0, 1, &result), "backwards");
}

static void bad_batches_leave_the_writer_usable(job j) {
  dovetail_handle writer = new_writer(j, 0, 3);
  const uint8_t *data = (const uint8_t *)"abcd";
  uint32_t lengths[] = {1, 3, 0}, partitions[] = {0, 0}, beyond[] = {0, 2};
  const uint32_t *unaligned = (const uint32_t *)((uintptr_t)lengths + 1);
  const size_t size = sizeof(dovetail_batch);
  struct {
    dovetail_batch batch;
    const char *words;
  } cases[] = {
      {{size, data, 3, lengths, partitions, 2}, "lengths"},
      {{size, data, 4, lengths, partitions, 1}, "lengths"},
      {{size, data, 4, lengths, beyond, 2}, "partition"},
      {{size, NULL, 4, lengths, partitions, 2}, "`batch->data` is NULL"},
      {{size, data, 4, lengths, NULL, 2}, "`batch->partitions` is NULL"},
      {{size, data, 4, unaligned, partitions, 2}, "aligned"},
      {{size, data, (size_t)-4, lengths, partitions, 2}, "impossible length"},
      {{0, data, 4, lengths, partitions, 2}, "`batch->size`"},
  };
  for (size_t i = 0; i < COUNT(cases); i++) {
    INVALID(dovetail_writer_write(writer, &cases[i].batch, DOVETAIL_FOREVER), cases[i].words);
  }
  INVALID(dovetail_writer_write(writer, NULL, 0), "`batch` is NULL");

  dovetail_batch nothing = {.size = size};
  OK(dovetail_writer_write(writer, &nothing, 0));
  OK(write_one(writer, 0, (dovetail_bytes){NULL, 0}));
  OK(write_one(writer, 0, text_bytes("kept")));
  dovetail_result unsized = {0};
  INVALID(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &unsized), "`result->size`");
  OK(dovetail_writer_commit(writer, DOVETAIL_FOREVER, NULL));
  INVALID(write_one(writer, 0, text_bytes("late")), "commit");
  publish(j, writer);

  dovetail_handle reader = new_reader(j, 1, 2);
  dovetail_buffers no_room = {.size = sizeof no_room};
  dovetail_buffers no_data = {sizeof no_data, NULL, 8, lengths, partitions, 1};
  INVALID(dovetail_reader_read(reader, &no_room, 0, &nothing), "at least one record");
  INVALID(dovetail_reader_read(reader, &no_data, 0, &nothing), "`buffers->data` is NULL");
  char text[256];
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, ""));
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, "kept"));
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_END);
  OK(dovetail_free(reader));
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && dovetail_last_error()->kind == DOVETAIL_OK);
  job j = start_job(argv[1], 1, 2);
  bad_handles(j);
  bad_pointers(j, argv[1]);
  bad_values(j);
  bad_batches_leave_the_writer_usable(j);
  end_job(j);
  return 0;
}
