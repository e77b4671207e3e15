// Times writing and reading through the C API, and liblz4 on the same bytes. See `run`.
#include "../../tests/c/check.h"

#include <time.h>

// From lz4.h, so that only the shared library need be installed.
int LZ4_compress_default(const char *source, char *target, int length, int capacity);
int LZ4_decompress_safe(const char *source, char *target, int length, int capacity);

enum { LENGTH = 200, FIXED_WIDTH = 136, RECORDS = 1024000, PARTITIONS = 200, BATCH = 1280 };
enum { LZ4_BLOCK = 64000, LZ4_ROOM = 65000, LZ4_BLOCKS = RECORDS / (LZ4_BLOCK / LENGTH) };

static uint8_t records[RECORDS][LENGTH];
static uint32_t partitions[RECORDS];

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

static void report(const char *name, double start) {
  printf("%s %f\n", name, sizeof records / 1e6 / (now() - start));
}

static uint32_t random_below(uint32_t bound) {
  static uint64_t state = 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33) % bound;
}

// Rows as an engine lays them out: 17 fields of 8 bytes, of varied ranges, then 64 bytes of words.
static void make_records(void) {
  static const uint32_t ranges[FIXED_WIDTH / 8] = {
      1, 1 << 30, 200000, 10000, 7, 50, 10000000, 11, 9, 3, 2, 2500, 2500, 2500, 4, 7, 40};
  static const char *words[] = {"carefully ", "final ",   "deposits ", "sleep ",   "quickly ",
                                "above ",     "the ",     "regular ",  "ironic ",  "accounts ",
                                "pending ",   "express ", "requests ", "haggle ",  "bold ",
                                "packages ",  "across ",  "even ",     "special ", "ideas "};
  for (int row = 0; row < RECORDS; row++) {
    for (size_t field = 0; field < COUNT(ranges); field++) {
      uint64_t value = random_below(ranges[field]);
      memcpy(&records[row][8 * field], &value, 8);
    }
    for (int at = FIXED_WIDTH; at < LENGTH;) {
      for (const char *c = words[random_below(COUNT(words))]; *c && at < LENGTH; c++) {
        records[row][at++] = (uint8_t)*c;
      }
    }
    partitions[row] = random_below(PARTITIONS);
  }
}

static void time_lz4(void) {
  static char blocks[LZ4_BLOCKS][LZ4_ROOM], block[LZ4_BLOCK];
  static int lengths[LZ4_BLOCKS];
  double start = now();
  for (size_t i = 0; i < LZ4_BLOCKS; i++) {
    const char *source = (const char *)records + i * LZ4_BLOCK;
    lengths[i] = LZ4_compress_default(source, blocks[i], LZ4_BLOCK, LZ4_ROOM);
  }
  report("lz4-write", start);
  start = now();
  for (size_t i = 0; i < LZ4_BLOCKS; i++) {
    CHECK(LZ4_decompress_safe(blocks[i], block, lengths[i], LZ4_BLOCK) == LZ4_BLOCK);
  }
  report("lz4-read", start);
}

static void time_dovetail(job j, uint32_t fixed_width) {
  static uint32_t lengths[BATCH], read_partitions[BATCH];
  static uint8_t room[BATCH * LENGTH];
  for (int i = 0; i < BATCH; i++) {
    lengths[i] = LENGTH;
  }

  double start = now();
  dovetail_handle writer;
  dovetail_writer_options options = {.size = sizeof options, .fixed_width = fixed_width};
  OK(dovetail_writer_new(j.client, j.shuffle, 0, 0, &options, &writer));
  for (int row = 0; row < RECORDS; row += BATCH) {
    dovetail_batch batch = {sizeof batch, records[row], sizeof room, lengths, &partitions[row], BATCH};
    OK(dovetail_writer_write(writer, &batch, DOVETAIL_FOREVER));
  }
  publish(j, writer);
  report(fixed_width ? "c-planes-write" : "c-opaque-write", start);

  start = now();
  size_t bytes = 0;
  dovetail_handle reader = new_reader(j, 1, PARTITIONS);
  dovetail_buffers buffers = {sizeof buffers, room, sizeof room, lengths, read_partitions, BATCH};
  dovetail_batch batch = {.size = sizeof batch};
  while (dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch) == DOVETAIL_OK) {
    bytes += batch.data_length;
  }
  OK(dovetail_free(reader));
  report(fixed_width ? "c-planes-read" : "c-opaque-read", start);
  CHECK(bytes == sizeof records);

  dovetail_handle deletion;
  RESULT(again);
  OK(dovetail_tracker_delete_shuffle(j.tracker, 0, &deletion));
  OK(finish(deletion, NULL));
  OK(dovetail_tracker_register_shuffle(j.tracker, 0, 1, PARTITIONS, &again));
  OK(dovetail_free(again.owner));
}

// Arguments: the root, and the file in which to leave the input for Java. Runs a round for each
// line of input, and ends its report with an empty line.
int main(int argc, char **argv) {
  CHECK(argc == 3);
  make_records();
  FILE *input = fopen(argv[2], "wb");
  CHECK(input && fwrite(records, sizeof records, 1, input) == 1);
  CHECK(fwrite(partitions, sizeof partitions, 1, input) == 1 && fclose(input) == 0);

  job j = start_job(argv[1], 1, PARTITIONS);
  while (getchar() != EOF) {
    time_lz4();
    time_dovetail(j, 0);
    time_dovetail(j, FIXED_WIDTH);
    puts("");
    fflush(stdout);
  }
  end_job(j);
  return 0;
}
