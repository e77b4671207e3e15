// Runs a small job with an empty application id and an empty query id, and deletes its shuffle.
// Its arguments are the names and values of its settings.
#include "check.h"

enum { MAPS = 2, RECORDS = 1000 };

static dovetail_handle for_task(dovetail_handle client, const char *stage, const char *task) {
  dovetail_setting labels[] = {{"query", ""}, {"stage", stage}, {"task", task}};
  dovetail_handle labelled;
  OK(dovetail_client_labelled(client, labels, COUNT(labels), &labelled));
  return labelled;
}

int main(int argc, char **argv) {
  dovetail_setting settings[16];
  size_t count = 0;
  for (int i = 1; i + 1 < argc && count < COUNT(settings); i += 2) {
    settings[count++] = (dovetail_setting){argv[i], argv[i + 1]};
  }
  job j;
  RESULT(shuffle);
  OK(dovetail_client_new(settings, count, &j.client));
  OK(dovetail_tracker_new(j.client, "", &j.tracker));
  OK(dovetail_tracker_register_shuffle(j.tracker, 0, MAPS, 2, &shuffle));
  j.owner = shuffle.owner;
  j.shuffle = shuffle.items[0];

  dovetail_handle refused;
  dovetail_setting misnamed = {"Stage 1", "1"};
  INVALID(dovetail_client_labelled(j.client, &misnamed, 1, &refused), "not a label's name");

  char text[256];
  job task = j;
  for (uint32_t map = 0; map < MAPS; map++) {
    task.client = for_task(j.client, "0", map == 0 ? "0" : "1");
    dovetail_handle writer = new_writer(task, map, 0);
    OK(dovetail_free(task.client));
    for (uint32_t record = 0; record < RECORDS; record++) {
      snprintf(text, sizeof text, "record %u of map %u", record, map);
      OK(write_one(writer, record % 2, text_bytes(text)));
    }
    publish(j, writer);
  }

  task.client = for_task(j.client, "1", "1");
  dovetail_handle reader = new_reader(task, MAPS, 2);
  OK(dovetail_free(task.client));
  for (int record = 0; record < MAPS * RECORDS; record++) {
    OK(read_text(reader, DOVETAIL_FOREVER, text));
  }
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_END);
  OK(dovetail_free(reader));
  end_job(j);
  return 0;
}
