// A batch is committed whole or not at all, also if its caller gives up when time runs out.
#include "check.h"

enum { RECORDS = 1024, LENGTH = 1 << 16 };

static uint8_t data[RECORDS * LENGTH];
static uint32_t lengths[RECORDS], partitions[RECORDS];

// Returns what is left of a batch that is far over the budget.
static dovetail_batch write_in_part(dovetail_handle writer) {
  dovetail_batch batch = {sizeof batch, data, sizeof data, lengths, partitions, RECORDS};
  CHECK(dovetail_writer_write(writer, &batch, 0) == DOVETAIL_PENDING);
  CHECK(batch.count < RECORDS);
  return batch;
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  for (size_t i = 0; i < RECORDS; i++) {
    lengths[i] = LENGTH;
  }
  dovetail_setting settings[] = {{"root", arguments[1]}, {"memory", "1m"}, {"compression", "none"}};
  job j = start_job_with(settings, COUNT(settings), 1, 1);

  for (int writes_another = 0; writes_another < 2; writes_another++) {
    dovetail_handle writer = new_writer(j, 0, 0);
    write_in_part(writer);
    if (writes_another) {
      OK(write_one(writer, 0, text_bytes("another")));
    }
    INVALID(dovetail_writer_commit(writer, DOVETAIL_FOREVER, NULL), "given up");
    INVALID(dovetail_writer_commit(writer, DOVETAIL_FOREVER, NULL), "given up");
    OK(dovetail_free(writer));
  }

  // The rest may come in another shape, and after other records.
  dovetail_handle writer = new_writer(j, 0, 1);
  dovetail_batch rest = write_in_part(writer);
  OK(write_one(writer, 0, text_bytes("another")));
  for (size_t i = 0; i < rest.count; i++) {
    OK(write_one(writer, 0, (dovetail_bytes){data, LENGTH}));
  }
  publish(j, writer);
  end_job(j);
  return 0;
}
