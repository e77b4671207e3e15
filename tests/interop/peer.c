// The C side of the test that each language reads what the others write. See `run`.
#include "../c/check.h"

enum { MAPS = 3, PARTITIONS = 5, RECORDS = 500, LARGE = 1500000 };

static uint8_t expected[LARGE], found[LARGE];

static void send_plan(job j) {
  RESULT(plan);
  OK(dovetail_tracker_plan(j.tracker, 0, 0, 1, 0, PARTITIONS, &plan));
  CHECK(fwrite(plan.items[0].data, plan.items[0].length, 1, stdout) == 1);
  OK(dovetail_free(plan.owner));
  free_job(j);
}

static dovetail_bytes receive_plan(void) {
  static uint8_t sent[1 << 16];
  return (dovetail_bytes){sent, fread(sent, 1, sizeof sent, stdin)};
}

#include "arrow.h"

static size_t make_record(uint32_t map, uint32_t index) {
  size_t length = index == 7 ? LARGE : index * 7 % 300;
  for (size_t i = 0; i < length; i++) {
    expected[i] = (uint8_t)(map * 31 + index + i / 3);
  }
  return length;
}

static void write_all(const char *root) {
  job j = start_job(root, MAPS, PARTITIONS);
  for (uint32_t map = 0; map < MAPS; map++) {
    dovetail_handle writer;
    dovetail_writer_options options = {.size = sizeof options, .fixed_width = map * 8};
    OK(dovetail_writer_new(j.client, j.shuffle, map, UINT64_MAX - map, &options, &writer));
    for (uint32_t index = 0; index < RECORDS; index++) {
      OK(write_one(writer, index % PARTITIONS, (dovetail_bytes){expected, make_record(map, index)}));
    }
    publish(j, writer);
  }
  dovetail_handle saving;
  OK(dovetail_tracker_save(j.tracker, "interop", &saving));
  OK(finish(saving, NULL));
  send_plan(j);
}

static void read_map(dovetail_handle client, dovetail_bytes plan, uint32_t map) {
  uint32_t length, partition, seen[PARTITIONS] = {0}, total = 0;
  dovetail_buffers buffers = {sizeof buffers, found, LARGE, &length, &partition, 1};
  dovetail_batch batch = {.size = sizeof batch};
  dovetail_handle reader;
  dovetail_status status;
  OK(dovetail_reader_new(client, &plan, 1, &reader));
  while ((status = dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch)) == 0) {
    CHECK(length == make_record(map, partition + PARTITIONS * seen[partition]++));
    CHECK(!memcmp(found, expected, length));
    total++;
  }
  CHECK(status == DOVETAIL_END && total == RECORDS);
  OK(dovetail_free(reader));
}

static void read_all(const char *root) {
  dovetail_setting setting = {"root", root};
  dovetail_handle client, loading;
  OK(dovetail_client_new(&setting, 1, &client));
  read_map(client, receive_plan(), 0);

  RESULT(loaded);
  OK(dovetail_tracker_load(client, "interop", &loading));
  OK(finish(loading, &loaded));
  CHECK(loaded.number_count == 1);
  for (uint32_t map = 0; map < MAPS; map++) {
    RESULT(plan);
    RESULT(facts);
    OK(dovetail_tracker_plan(loaded.numbers[0], 0, map, map + 1, 0, PARTITIONS, &plan));
    OK(dovetail_plan_describe(plan.items[0], &facts));
    CHECK(facts.numbers[2] == UINT64_MAX - map);
    read_map(client, plan.items[0], map);
    OK(dovetail_free(facts.owner));
    OK(dovetail_free(plan.owner));
  }
  OK(dovetail_free(loaded.numbers[0]));
  OK(dovetail_free(loaded.owner));
  OK(dovetail_free(client));
}

int main(int argc, char **argv) {
  CHECK(argc == 3);
  bool writes = strstr(argv[1], "write"), is_arrow = strstr(argv[1], "arrow");
  (is_arrow ? writes ? write_arrow : read_arrow : writes ? write_all : read_all)(argv[2]);
  return 0;
}
