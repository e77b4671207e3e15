// Assertions and small helpers for the C test programs, each of which takes a folder as its root.
#ifndef CHECK_H
#define CHECK_H

#define _POSIX_C_SOURCE 200809L

#include <dovetail.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define CHECK(condition) check((condition), #condition, __FILE__, __LINE__)
#define OK(call) CHECK((call) == DOVETAIL_OK)
// The call fails with this kind, and its message has these words.
#define FAILS(call, status, words)                                    \
  CHECK((call) == (status) && dovetail_last_error()->kind == (status) && \
        strstr(dovetail_last_error()->message, (words)))
#define INVALID(call, words) FAILS(call, DOVETAIL_INVALID_ARGUMENT, words)

#define RESULT(name) dovetail_result name = {.size = sizeof name}
#define COUNT(array) (sizeof(array) / sizeof *(array))

static inline void check(bool holds, const char *text, const char *file, int line) {
  if (!holds) {
    fprintf(stderr, "%s:%d: failed: %s\nlast error: %s\n", file, line, text,
            dovetail_last_error()->message);
    exit(1);
  }
}

static inline dovetail_bytes text_bytes(const char *text) {
  return (dovetail_bytes){(const uint8_t *)text, strlen(text)};
}

static inline bool same_bytes(dovetail_bytes a, dovetail_bytes b) {
  return a.length == b.length && memcmp(a.data, b.data, a.length) == 0;
}

// Waits for an operation and frees it.
static inline dovetail_status finish(dovetail_handle operation, dovetail_result *result) {
  dovetail_status status = dovetail_wait(operation, DOVETAIL_FOREVER, result);
  OK(dovetail_free(operation));
  return status;
}

static inline dovetail_status write_one(dovetail_handle writer, uint32_t partition,
                                        dovetail_bytes record) {
  uint32_t length = (uint32_t)record.length;
  dovetail_batch batch = {sizeof batch, record.data, record.length, &length, &partition, 1};
  return dovetail_writer_write(writer, &batch, DOVETAIL_FOREVER);
}

// A client and a tracker, with one shuffle whose id is 0.
typedef struct job {
  dovetail_handle client, tracker, owner;
  dovetail_bytes shuffle;
} job;

static inline job start_job_with(const dovetail_setting *settings, size_t count, uint32_t maps,
                                 uint32_t partitions) {
  job j;
  RESULT(shuffle);
  OK(dovetail_client_new(settings, count, &j.client));
  OK(dovetail_tracker_new(j.client, "test", &j.tracker));
  OK(dovetail_tracker_register_shuffle(j.tracker, 0, maps, partitions, &shuffle));
  j.owner = shuffle.owner;
  j.shuffle = shuffle.items[0];
  return j;
}

static inline job start_job(const char *root, uint32_t maps, uint32_t partitions) {
  dovetail_setting setting = {"root", root};
  return start_job_with(&setting, 1, maps, partitions);
}

static inline dovetail_handle new_writer(job j, uint32_t map, uint64_t attempt) {
  dovetail_handle writer;
  OK(dovetail_writer_new(j.client, j.shuffle, map, attempt, NULL, &writer));
  return writer;
}

// Commits, registers and frees a writer.
static inline void publish(job j, dovetail_handle writer) {
  RESULT(commit);
  OK(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &commit));
  OK(dovetail_tracker_replace(j.tracker, commit.items[0], text_bytes("")));
  OK(dovetail_free(commit.owner));
  OK(dovetail_free(writer));
}

// Reads the first `maps` maps and `partitions` partitions.
static inline dovetail_handle new_reader(job j, uint32_t maps, uint32_t partitions) {
  dovetail_handle reader;
  RESULT(plan);
  OK(dovetail_tracker_plan(j.tracker, 0, 0, maps, 0, partitions, &plan));
  OK(dovetail_reader_new(j.client, plan.items, 1, &reader));
  OK(dovetail_free(plan.owner));
  return reader;
}

// Reads the next record, of up to 255 bytes, as text.
static inline dovetail_status read_text(dovetail_handle reader, int64_t timeout_ms,
                                        char text[256]) {
  uint32_t length, partition;
  dovetail_buffers buffers = {sizeof buffers, (uint8_t *)text, 255, &length, &partition, 1};
  dovetail_batch batch = {.size = sizeof batch};
  dovetail_status status = dovetail_reader_read(reader, &buffers, timeout_ms, &batch);
  text[status == DOVETAIL_OK ? length : 0] = '\0';
  return status;
}

static inline uint64_t counter(job j, const char *name) {
  uint64_t value = UINT64_MAX;
  RESULT(counters);
  OK(dovetail_client_counters(j.client, &counters));
  for (size_t i = 0; i < counters.item_count; i++) {
    value = same_bytes(counters.items[i], text_bytes(name)) ? counters.numbers[i] : value;
  }
  OK(dovetail_free(counters.owner));
  return value;
}

static inline void free_job(job j) {
  OK(dovetail_free(j.client));
  OK(dovetail_free(j.tracker));
  OK(dovetail_free(j.owner));
}

static inline void end_job(job j) {
  dovetail_handle deletion;
  OK(dovetail_tracker_delete_all(j.tracker, &deletion));
  OK(finish(deletion, NULL));
  free_job(j);
}

#endif
