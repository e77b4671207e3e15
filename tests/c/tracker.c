// Each call of the tracker gives what the header says, in the place where it says.
#include "check.h"

enum { NONCE = 42 };

static bool has_numbers(dovetail_result result, const uint64_t *numbers, size_t count) {
  bool same = result.number_count == count && !memcmp(result.numbers, numbers, count * 8);
  OK(dovetail_free(result.owner));
  return same;
}

#define NUMBERS(result, ...) \
  CHECK(has_numbers(result, (uint64_t[]){__VA_ARGS__}, COUNT(((uint64_t[]){__VA_ARGS__}))))

static dovetail_result commit_text(job j, uint32_t map, uint64_t attempt, const char *text) {
  dovetail_writer_options options = {
      .size = sizeof options, .content_hash = 1, .has_nonce = 1, .nonce = NONCE};
  dovetail_handle writer;
  RESULT(commit);
  OK(dovetail_writer_new(j.client, j.shuffle, map, attempt, &options, &writer));
  OK(write_one(writer, 2, text_bytes(text)));
  OK(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &commit));
  OK(dovetail_free(writer));
  CHECK(commit.number_count == 4 && commit.numbers[0] == 1 && commit.partition_count == 1);
  CHECK(commit.partitions[0].partition == 2 && commit.partitions[0].records == 1);
  CHECK(commit.partitions[0].record_bytes == strlen(text));
  return commit;
}

static void reads_only(job j, dovetail_bytes plan, const char *expected) {
  dovetail_handle reader;
  char text[256];
  OK(dovetail_reader_new(j.client, &plan, 1, &reader));
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, expected));
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_END);
  OK(dovetail_free(reader));
}

static void the_first_attempt_wins(job j) {
  dovetail_result first = commit_text(j, 1, 5, "first"), second = commit_text(j, 1, 6, "second");
  bool answer;
  RESULT(result);
  CHECK(first.numbers[1] != second.numbers[1]);
  OK(dovetail_location_describe(first.items[0], &result));
  NUMBERS(result, 0, 1, 5, 0);
  OK(dovetail_tracker_register(j.tracker, first.items[0], text_bytes("note"), &answer));
  CHECK(answer);
  OK(dovetail_tracker_register(j.tracker, second.items[0], text_bytes(""), &answer));
  CHECK(!answer);
  OK(dovetail_tracker_output(j.tracker, 0, 1, &result));
  CHECK(result.item_count == 2 && same_bytes(result.items[0], first.items[0]));
  CHECK(same_bytes(result.items[1], text_bytes("note")));
  OK(dovetail_free(result.owner));

  OK(dovetail_tracker_unregister(j.tracker, 0, 1, 6, &answer));
  CHECK(!answer);
  OK(dovetail_tracker_unregister(j.tracker, 0, 1, 5, &answer));
  CHECK(answer);
  OK(dovetail_tracker_replace(j.tracker, second.items[0], text_bytes("")));
  OK(dovetail_tracker_missing(j.tracker, 0, &result));
  NUMBERS(result, 0, 2);
  FAILS(dovetail_tracker_plan(j.tracker, 0, 1, 3, 0, 3, &result), DOVETAIL_OUTPUT_LOST, "map 2");
  CHECK(dovetail_last_error()->has_output && dovetail_last_error()->map == 2);
  OK(dovetail_tracker_register_shuffle(j.tracker, 77, 1, 1, &result));
  OK(dovetail_free(result.owner));
  FAILS(dovetail_tracker_plan(j.tracker, 77, 0, 1, 0, 1, &result), DOVETAIL_OUTPUT_LOST, "map 0");
  CHECK(dovetail_last_error()->shuffle == 77);
  OK(dovetail_free(first.owner));
  OK(dovetail_free(second.owner));
}

static void a_mirror_plans_from_a_located_output(job j) {
  dovetail_handle mirror, operation;
  uint32_t map = 1;
  RESULT(location);
  RESULT(plan);
  RESULT(pieces);
  RESULT(sizes);
  RESULT(result);
  OK(dovetail_client_locate(j.client, j.shuffle, 1, 6, NONCE, &operation));
  OK(finish(operation, &location));
  OK(dovetail_tracker_mirror(j.client, j.shuffle, &mirror));
  OK(dovetail_tracker_replace(mirror, location.items[0], text_bytes("")));
  OK(dovetail_tracker_plan_maps(mirror, 0, &map, 1, 0, 3, &plan));
  OK(dovetail_client_split(j.client, plan.items[0], 1 << 20, &operation));
  OK(finish(operation, &pieces));
  CHECK(pieces.item_count == 1);
  reads_only(j, pieces.items[0], "second");

  OK(dovetail_tracker_sizes(mirror, 0, &operation));
  OK(finish(operation, &sizes));
  CHECK(sizes.partition_count == 1 && sizes.partitions[0].record_bytes == strlen("second"));
  OK(dovetail_plan_describe(pieces.items[0], &result));
  NUMBERS(result, sizes.partitions[0].stored_bytes, 1, 6);

  RESULT(rest);
  OK(dovetail_plan_without(plan.items[0], &map, 1, &rest));
  OK(dovetail_plan_describe(rest.items[0], &result));
  NUMBERS(result, 0);
  dovetail_handle used[] = {mirror, location.owner, plan.owner, pieces.owner, sizes.owner, rest.owner};
  for (size_t i = 0; i < COUNT(used); i++) {
    OK(dovetail_free(used[i]));
  }
}

static void a_snapshot_shows_what_was_lost(job j) {
  dovetail_handle operation, restored, reader = 0;
  char text[256];
  RESULT(result);
  RESULT(plan);
  OK(dovetail_tracker_snapshot(j.tracker, &result));
  OK(dovetail_tracker_restore(j.client, result.items[0], &restored));
  OK(dovetail_free(result.owner));
  OK(dovetail_tracker_shuffle(restored, 0, &result));
  CHECK(same_bytes(result.items[0], j.shuffle));
  OK(dovetail_free(result.owner));
  OK(dovetail_tracker_save(restored, "last", &operation));
  OK(finish(operation, NULL));
  OK(dovetail_tracker_plan(restored, 0, 1, 2, 0, 3, &plan));
  OK(dovetail_tracker_delete_shuffle(restored, 0, &operation));
  OK(finish(operation, NULL));
  OK(dovetail_free(restored));

  OK(dovetail_reader_new(j.client, plan.items, 1, &reader));
  FAILS(read_text(reader, DOVETAIL_FOREVER, text), DOVETAIL_OUTPUT_LOST, "map 1");
  CHECK(dovetail_last_error()->map == 1 && dovetail_last_error()->attempt == 6);
  OK(dovetail_free(reader));
  OK(dovetail_free(plan.owner));

  OK(dovetail_tracker_load_for(j.client, "last", "someone else", &operation));
  FAILS(finish(operation, NULL), DOVETAIL_INVALID_ARGUMENT, "another application");
  OK(dovetail_tracker_application(j.tracker, &result));
  snprintf(text, sizeof text, "%.*s", (int)result.items[0].length, (const char *)result.items[0].data);
  OK(dovetail_free(result.owner));
  OK(dovetail_tracker_load_for(j.client, "last", text, &operation));
  OK(finish(operation, &result));
  CHECK(result.number_count == 1);
  OK(dovetail_free(result.numbers[0]));
  OK(dovetail_free(result.owner));

  OK(dovetail_tracker_load(j.client, "last", &operation));
  OK(finish(operation, &result));
  CHECK(result.number_count == 1);
  restored = result.numbers[0];
  OK(dovetail_free(result.owner));
  OK(dovetail_tracker_verify(restored, 0, &operation));
  OK(finish(operation, &result));
  NUMBERS(result, 1);
  OK(dovetail_tracker_delete_snapshot(restored, "last", &operation));
  OK(finish(operation, NULL));
  OK(dovetail_free(restored));

  OK(dovetail_tracker_load(j.client, "last", &operation));
  OK(finish(operation, &result));
  CHECK(result.number_count == 0);
  OK(dovetail_free(result.owner));
}

static void a_reapers_tracker_has_no_snapshots(const char *root) {
  dovetail_handle reaper, tracker;
  job j = start_job(root, 1, 1);
  RESULT(result);
  OK(dovetail_reaper_new(j.client, &reaper));
  OK(dovetail_reaper_tracker(reaper, "query", &tracker));
  FAILS(dovetail_tracker_snapshot(tracker, &result), DOVETAIL_INVALID_ARGUMENT, "no snapshots");
  OK(dovetail_free(reaper));
  OK(dovetail_free(tracker));
  end_job(j);
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  job j = start_job(argv[1], 3, 4);
  dovetail_handle operation;
  RESULT(result);
  OK(dovetail_client_check(j.client, &operation));
  OK(finish(operation, NULL));
  OK(dovetail_shuffle_describe(j.shuffle, &result));
  NUMBERS(result, 0, 3, 4);
  OK(dovetail_tracker_shuffles(j.tracker, &result));
  NUMBERS(result, 0);

  the_first_attempt_wins(j);
  a_mirror_plans_from_a_located_output(j);
  OK(dovetail_tracker_relocate(j.tracker, &operation));
  OK(finish(operation, &result));
  NUMBERS(result, 0);
  a_snapshot_shows_what_was_lost(j);

  bool counted = false;
  OK(dovetail_client_counters(j.client, &result));
  for (size_t i = 0; i < result.item_count; i++) {
    counted |= same_bytes(result.items[i], text_bytes("bytes.written")) && result.numbers[i] > 0;
  }
  CHECK(counted);
  OK(dovetail_free(result.owner));
  end_job(j);
  a_reapers_tracker_has_no_snapshots(argv[1]);
  return 0;
}
