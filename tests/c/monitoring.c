// A metered client counts its own work, and log lines wait to be taken.
#include "check.h"

int main(int argc, char **argv) {
  CHECK(argc == 2);
  job whole = start_job(argv[1], 2, 1), stage = whole;
  OK(dovetail_client_metered(whole.client, &stage.client));
  for (uint32_t map = 0; map < 2; map++) {
    dovetail_handle writer = new_writer(map == 0 ? whole : stage, map, 0);
    OK(write_one(writer, 0, text_bytes("seven b")));
    publish(whole, writer);
  }
  CHECK(counter(stage, "requests.put") == 1);
  CHECK(counter(whole, "bytes.uncompressed") == 14 && counter(stage, "bytes.uncompressed") == 7);

  dovetail_handle ready, operation, broken;
  INVALID(dovetail_client_next_ready(stage.client, 0, &ready), "parent");
  OK(dovetail_free(stage.client));
  CHECK(dovetail_client_next_ready(whole.client, 0, &ready) == DOVETAIL_PENDING);

  OK(dovetail_client_confidential(whole.client, &stage.client));
  CHECK(counter(stage, "bytes.uncompressed") == 14);
  OK(dovetail_free(stage.client));

  RESULT(line);
  CHECK(dovetail_next_log_line(1, &line) == DOVETAIL_PENDING);
  INVALID(dovetail_next_log_line(0, NULL), "result");
  dovetail_setting below_a_device = {"root", "/dev/null/shuffle"};
  OK(dovetail_client_new(&below_a_device, 1, &broken));
  OK(dovetail_client_check(broken, &operation));
  CHECK(finish(operation, NULL) > 0);
  OK(dovetail_free(broken));

  OK(dovetail_next_log_line(0, &line));
  char text[4096];
  snprintf(text, sizeof text, "%.*s", (int)line.items[0].length, (const char *)line.items[0].data);
  CHECK(line.numbers[0] == DOVETAIL_LOG_WARNING && strstr(text, "/dev/null/shuffle is down"));
  OK(dovetail_free(line.owner));
  end_job(whole);
  return 0;
}
