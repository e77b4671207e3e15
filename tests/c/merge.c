// A proposed merge makes a pack, which then serves the records.
#include "check.h"

static void bad_arguments_are_refused(job j, dovetail_result merge) {
  dovetail_handle operation;
  dovetail_bytes junk = text_bytes("not what it should be");
  INVALID(dovetail_client_merge(j.client, NULL, 2, 0, 1, &operation), "locations");
  INVALID(dovetail_client_merge(j.client, &junk, 1, 0, 1, &operation), "not a valid location");
  INVALID(dovetail_tracker_register_pack(j.tracker, merge.items[0]), "not a valid pack");
  OK(dovetail_client_merge(j.client, merge.items, merge.item_count, 0, 9, &operation));
  INVALID(finish(operation, NULL), "0..9");
}

int main(int argc, char **argv) {
  CHECK(argc == 2);
  const char *texts[] = {"one", "two", "three"};
  dovetail_setting settings[] = {{"root", argv[1]}, {"merge", "always"}};
  job j = start_job_with(settings, COUNT(settings), COUNT(texts), 4);
  bool may_merge = false;
  OK(dovetail_tracker_may_merge(j.tracker, 0, &may_merge));
  CHECK(may_merge);

  RESULT(merge);
  for (uint32_t map = 0; map < COUNT(texts); map++) {
    OK(dovetail_tracker_propose_merge(j.tracker, 0, 4, &merge));
    CHECK(merge.item_count == 0);
    OK(dovetail_free(merge.owner));
    dovetail_handle writer = new_writer(j, map, 0);
    OK(write_one(writer, 1, text_bytes(texts[map])));
    publish(j, writer);
  }
  OK(dovetail_tracker_propose_merge(j.tracker, 0, 4, &merge));
  CHECK(merge.item_count == 3 && merge.numbers[0] == 0 && merge.numbers[1] == 4);
  bad_arguments_are_refused(j, merge);

  dovetail_handle operation;
  RESULT(pack);
  RESULT(packs);
  OK(dovetail_client_merge(j.client, merge.items, merge.item_count, 0, 4, &operation));
  OK(dovetail_free(merge.owner));
  OK(finish(operation, &pack));
  OK(dovetail_tracker_register_pack(j.tracker, pack.items[0]));
  OK(dovetail_tracker_packs(j.tracker, 0, &packs));
  CHECK(packs.item_count == 1 && same_bytes(packs.items[0], pack.items[0]));
  OK(dovetail_free(packs.owner));
  OK(dovetail_free(pack.owner));

  char text[256];
  uint64_t before = counter(j, "requests.get");
  dovetail_handle reader = new_reader(j, COUNT(texts), 4);
  for (size_t map = 0; map < COUNT(texts); map++) {
    CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, texts[map]));
  }
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_END);
  CHECK(counter(j, "requests.get") == before + 1);
  OK(dovetail_free(reader));
  end_job(j);
  return 0;
}
