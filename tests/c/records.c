// Records come back exactly, whatever their size and wherever the caller keeps them.
#include "check.h"

#include <pthread.h>

enum { MIB = 1 << 20, GUARD = 0x5c };

static void fill(uint8_t *data, size_t length, uint32_t seed) {
  for (size_t i = 0; i < length; i++) {
    seed = seed * 1664525 + 1013904223;
    data[i] = (uint8_t)(seed >> 24);
  }
}

// Writes from an odd address, and reads to one, between guard bytes.
static void round_trip(job j, uint64_t attempt, const uint8_t *record, size_t length) {
  dovetail_handle writer = new_writer(j, 0, attempt);
  OK(write_one(writer, 1, (dovetail_bytes){record, length}));
  publish(j, writer);

  uint8_t *room = malloc(length + 4);
  memset(room, GUARD, length + 4);
  uint32_t lengths[2], partitions[2];
  dovetail_buffers buffers = {sizeof buffers, room + 3, length - 1, lengths, partitions, 2};
  dovetail_batch batch = {.size = sizeof batch};
  dovetail_handle reader = new_reader(j, 1, 2);
  CHECK(dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch) == DOVETAIL_TOO_SMALL);
  CHECK(batch.count == 0 && batch.data_length == length);

  buffers.data_capacity = batch.data_length;
  OK(dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch));
  CHECK(batch.count == 1 && batch.lengths[0] == length && batch.partitions[0] == 1);
  CHECK(batch.data == room + 3 && !memcmp(batch.data, record, length));
  CHECK(room[2] == GUARD && room[3 + length] == GUARD);
  for (int again = 0; again < 2; again++) {
    CHECK(dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch) == DOVETAIL_END);
  }
  OK(dovetail_free(reader));
  free(room);
}

static void no_byte_of_an_earlier_output_is_left(const char *root) {
  dovetail_setting settings[] = {{"root", root}, {"compression", "none"}};
  job j = start_job_with(settings, COUNT(settings), 1, 2);
  const size_t largest = 9 * MIB, lengths[] = {1, MIB - 1, MIB, MIB + 1};
  uint8_t *data = malloc(largest);
  memset(data, 0xaa, largest);
  round_trip(j, 0, data, largest);
  for (uint32_t i = 0; i < COUNT(lengths); i++) {
    fill(data + 5, lengths[i], i);
    round_trip(j, 1 + i, data + 5, lengths[i]);
  }
  free(data);
  end_job(j);
}

static void a_small_output_travels_in_its_location_if_asked(const char *root) {
  dovetail_setting settings[] = {{"root", root}};
  job j = start_job_with(settings, COUNT(settings), 1, 2);
  for (uint64_t asked = 0; asked < 2; asked++) {
    dovetail_handle writer = new_writer(j, 0, asked);
    OK(dovetail_writer_inline(writer, asked * MIB));
    OK(write_one(writer, 1, text_bytes("small")));
    RESULT(commit);
    RESULT(description);
    OK(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &commit));
    OK(dovetail_location_describe(commit.items[0], &description));
    CHECK(description.numbers[3] == asked);
    OK(dovetail_free(description.owner));
    OK(dovetail_free(commit.owner));
    OK(dovetail_free(writer));
  }
  end_job(j);
}

static void await_ready(job j, dovetail_handle handle) {
  dovetail_handle ready;
  OK(dovetail_watch(handle));
  OK(dovetail_client_next_ready(j.client, 60000, &ready));
  CHECK(ready == handle);
}

// One batch, several times the budget, is written and read by calls that never wait.
static void an_event_loop_runs_a_shuffle(const char *root) {
  enum { RECORDS = 4000, LENGTH = 10000, AT_A_TIME = 7 };
  dovetail_setting settings[] = {{"root", root}, {"memory", "16MiB"}, {"compression", "none"}};
  job j = start_job_with(settings, COUNT(settings), 1, 1);
  static uint32_t lengths[RECORDS], partitions[RECORDS];
  static uint8_t room[AT_A_TIME * LENGTH];
  const size_t total = (size_t)RECORDS * LENGTH;
  uint8_t *data = malloc(total);
  fill(data, total, 1);
  for (int i = 0; i < RECORDS; i++) {
    lengths[i] = LENGTH;
  }

  dovetail_status status;
  dovetail_handle writer = new_writer(j, 0, 0);
  dovetail_batch batch = {sizeof batch, data, total, lengths, partitions, RECORDS};
  while ((status = dovetail_writer_write(writer, &batch, 0)) == DOVETAIL_PENDING) {
    CHECK(batch.data_length == batch.count * LENGTH);
    CHECK(batch.data + batch.data_length == data + total);
    await_ready(j, writer);
  }
  CHECK(status == DOVETAIL_OK && batch.count == 0 && batch.data_length == 0);
  while ((status = dovetail_writer_commit(writer, 0, NULL)) == DOVETAIL_PENDING) {
    await_ready(j, writer);
  }
  OK(status);
  publish(j, writer);

  size_t seen = 0;
  dovetail_handle reader = new_reader(j, 1, 1);
  dovetail_buffers buffers = {sizeof buffers, room, sizeof room, lengths, partitions, RECORDS};
  while ((status = dovetail_reader_read(reader, &buffers, 0, &batch)) != DOVETAIL_END) {
    if (status == DOVETAIL_PENDING) {
      await_ready(j, reader);
      continue;
    }
    CHECK(status == DOVETAIL_OK && batch.data_length == batch.count * LENGTH);
    CHECK(!memcmp(batch.data, data + seen, batch.data_length));
    seen += batch.data_length;
  }
  CHECK(seen == total);

  RESULT(stats);
  OK(dovetail_reader_stats(reader, &stats));
  CHECK(stats.number_count == 3 && stats.numbers[0] >= total && stats.numbers[1] > 0);
  OK(dovetail_free(stats.owner));
  OK(dovetail_free(reader));
  free(data);
  end_job(j);
}

enum { THREADS = 3, LARGE = 5 * MIB, EACH = 4 };

typedef struct sharer {
  pthread_t thread;
  dovetail_handle writer;
  uint8_t mark;
} sharer;

static void *write_large_records(void *argument) {
  sharer *s = argument;
  uint8_t *record = memset(malloc(LARGE), s->mark, LARGE);
  for (int i = 0; i < EACH; i++) {
    OK(write_one(s->writer, 0, (dovetail_bytes){record, LARGE}));
  }
  free(record);
  return NULL;
}

// Each is larger than the budget, so each has to wait when only its start is written.
static void large_records_of_different_threads_do_not_mix(const char *root) {
  dovetail_setting settings[] = {{"root", root}, {"memory", "4MiB"}, {"compression", "none"}};
  job j = start_job_with(settings, COUNT(settings), 1, 1);
  dovetail_handle writer = new_writer(j, 0, 0);
  sharer sharers[THREADS];
  for (int i = 0; i < THREADS; i++) {
    sharers[i] = (sharer){.writer = writer, .mark = (uint8_t)i};
    CHECK(pthread_create(&sharers[i].thread, NULL, write_large_records, &sharers[i]) == 0);
  }
  for (int i = 0; i < THREADS; i++) {
    CHECK(pthread_join(sharers[i].thread, NULL) == 0);
  }
  publish(j, writer);

  uint8_t *record = malloc(LARGE);
  uint32_t length, partition, seen[THREADS] = {0};
  dovetail_buffers buffers = {sizeof buffers, record, LARGE, &length, &partition, 1};
  dovetail_batch batch = {.size = sizeof batch};
  dovetail_handle reader = new_reader(j, 1, 1);
  for (int i = 0; i < THREADS * EACH; i++) {
    OK(dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch));
    CHECK(length == LARGE && !memcmp(record, record + 1, LARGE - 1));
    CHECK(++seen[record[0]] <= EACH);
  }
  OK(dovetail_free(reader));
  free(record);
  end_job(j);
}

static void handles_outlive_their_client(const char *root) {
  job j = start_job(root, 1, 1);
  dovetail_handle writer = new_writer(j, 0, 0), deletion;
  OK(dovetail_free(j.client));
  OK(write_one(writer, 0, text_bytes("x")));
  publish(j, writer);
  OK(dovetail_tracker_delete_all(j.tracker, &deletion));
  OK(dovetail_free(j.tracker));
  OK(finish(deletion, NULL));
  OK(dovetail_free(j.owner));
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  no_byte_of_an_earlier_output_is_left(argv[1]);
  a_small_output_travels_in_its_location_if_asked(argv[1]);
  an_event_loop_runs_a_shuffle(argv[1]);
  large_records_of_different_threads_do_not_mix(argv[1]);
  handles_outlive_their_client(argv[1]);
  return 0;
}
