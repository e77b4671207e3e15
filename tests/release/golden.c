// Prints every record of a golden shuffle, so that two processors' outputs can be compared.
// Its input is the shuffle's descriptor. Its arguments are the number of maps that were written,
// their attempt, and names and values of settings.
#include "../c/check.h"

enum { LARGEST_RECORD = 1 << 22, MAX_SETTINGS = 4 };
static const uint64_t NONCE = 0x0123456789abcdef;

static uint8_t descriptor[1 << 12], record[LARGEST_RECORD];

int main(int argc, char **argv) {
  dovetail_setting settings[MAX_SETTINGS];
  CHECK(argc > 3 && argc <= 3 + 2 * MAX_SETTINGS);
  uint32_t maps = (uint32_t)atoi(argv[1]), attempt = (uint32_t)atoi(argv[2]);
  size_t count = (size_t)(argc - 3) / 2;
  for (size_t i = 0; i < count; i++) {
    settings[i] = (dovetail_setting){argv[3 + 2 * i], argv[4 + 2 * i]};
  }
  dovetail_bytes shuffle = {descriptor, fread(descriptor, 1, sizeof descriptor, stdin)};
  dovetail_handle client, mirror, reader;
  OK(dovetail_client_new(settings, count, &client));
  OK(dovetail_tracker_mirror(client, shuffle, &mirror));
  for (uint32_t map = 0; map < maps; map++) {
    dovetail_handle locating;
    RESULT(location);
    OK(dovetail_client_locate(client, shuffle, map, attempt, NONCE, &locating));
    OK(finish(locating, &location));
    OK(dovetail_tracker_replace(mirror, location.items[0], text_bytes("")));
  }

  RESULT(facts);
  OK(dovetail_shuffle_describe(shuffle, &facts));
  uint32_t id = (uint32_t)facts.numbers[0], partitions = (uint32_t)facts.numbers[2];
  // One partition at a time, since the order across partitions is not fixed.
  for (uint32_t wanted = 0; wanted < partitions; wanted++) {
    for (uint32_t map = 0; map < maps; map++) {
      RESULT(plan);
      OK(dovetail_tracker_plan(mirror, id, map, map + 1, wanted, wanted + 1, &plan));
      OK(dovetail_reader_new(client, plan.items, 1, &reader));
      uint32_t length, partition;
      dovetail_buffers buffers = {sizeof buffers, record, sizeof record, &length, &partition, 1};
      dovetail_batch batch = {.size = sizeof batch};
      dovetail_status status;
      while ((status = dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch)) == 0) {
        printf("%u %u\n", (unsigned)partition, (unsigned)length);
        fwrite(record, 1, length, stdout);
      }
      CHECK(status == DOVETAIL_END);
      OK(dovetail_free(reader));
    }
  }
  return 0;
}
