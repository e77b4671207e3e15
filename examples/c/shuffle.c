// A whole shuffle in C: a driver, four map processes and three reduce processes.
//
//   cc shuffle.c $(pkg-config --cflags --libs dovetail) -o shuffle
//   ./shuffle root=/tmp/shuffle [name=value ...]
//
// Maps write the numbers below NUMBERS, partitioned by their remainder. Reducers add them up.
#define _POSIX_C_SOURCE 200809L

#include <dovetail.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SHUFFLE_ID = 0, MAPS = 4, REDUCERS = 3, BATCH = 1000, NUMBERS = MAPS * BATCH * 25 };
enum { MAX_SETTINGS = 32 };

static dovetail_setting settings[MAX_SETTINGS];
static size_t setting_count;

static void require(bool holds, const char *problem) {
  if (!holds) {
    fprintf(stderr, "shuffle: %s\n", problem);
    exit(1);
  }
}

static dovetail_status check(dovetail_status status) {
  require(status <= DOVETAIL_OK, dovetail_last_error()->message);
  return status;
}

static dovetail_handle new_client(void) {
  dovetail_handle client;
  check(dovetail_client_new(settings, setting_count, &client));
  return client;
}

// Carrying bytes between processes is the engine's job. Here each worker has a socket.

static void send_message(int socket, const void *data, size_t length) {
  require(send(socket, &length, sizeof length, 0) == sizeof length, "cannot send");
  require(send(socket, data, length, 0) == (ssize_t)length, "cannot send");
}

static dovetail_bytes receive_message(int socket) {
  size_t length;
  require(recv(socket, &length, sizeof length, MSG_WAITALL) == sizeof length, "a process ended");
  uint8_t *data = malloc(length);
  require(data && recv(socket, data, length, MSG_WAITALL) == (ssize_t)length, "cannot receive");
  return (dovetail_bytes){data, length};
}

static void run_map(int driver, uint32_t map) {
  dovetail_bytes shuffle = receive_message(driver);
  dovetail_handle client = new_client(), writer;
  dovetail_writer_options options = {.size = sizeof options, .fixed_width = sizeof(uint64_t)};
  check(dovetail_writer_new(client, shuffle, map, 0, &options, &writer));

  for (uint64_t first = map * BATCH; first < NUMBERS; first += MAPS * BATCH) {
    uint64_t numbers[BATCH];
    uint32_t lengths[BATCH], partitions[BATCH];
    for (int i = 0; i < BATCH; i++) {
      numbers[i] = first + i;
      lengths[i] = sizeof numbers[i];
      partitions[i] = numbers[i] % REDUCERS;
    }
    dovetail_batch batch = {.size = sizeof batch,
                            .data = (const uint8_t *)numbers,
                            .data_length = sizeof numbers,
                            .lengths = lengths,
                            .partitions = partitions,
                            .count = BATCH};
    check(dovetail_writer_write(writer, &batch, DOVETAIL_FOREVER));
  }

  dovetail_result commit = {.size = sizeof commit};
  check(dovetail_writer_commit(writer, DOVETAIL_FOREVER, &commit));
  send_message(driver, commit.items[0].data, commit.items[0].length);

  dovetail_free(commit.owner);
  dovetail_free(writer);
  dovetail_free(client);
  free((void *)shuffle.data);
}

static void run_reducer(int driver, uint32_t partition) {
  dovetail_bytes plan = receive_message(driver);
  dovetail_handle client = new_client(), reader;
  check(dovetail_reader_new(client, &plan, 1, &reader));

  uint64_t numbers[BATCH], sum = 0;
  uint32_t lengths[BATCH], partitions[BATCH];
  dovetail_buffers buffers = {.size = sizeof buffers,
                              .data = (uint8_t *)numbers,
                              .data_capacity = sizeof numbers,
                              .lengths = lengths,
                              .partitions = partitions,
                              .record_capacity = BATCH};
  dovetail_batch batch = {.size = sizeof batch};
  while (check(dovetail_reader_read(reader, &buffers, DOVETAIL_FOREVER, &batch)) != DOVETAIL_END) {
    require(batch.count > 0, "a record is larger than any that was written");
    for (size_t i = 0; i < batch.count; i++) {
      require(numbers[i] % REDUCERS == partition, "a record is in the wrong partition");
      sum += numbers[i];
    }
  }
  send_message(driver, &sum, sizeof sum);

  dovetail_free(reader);
  dovetail_free(client);
  free((void *)plan.data);
}

static void run_driver(const int *maps, const int *reducers) {
  dovetail_handle client = new_client(), tracker;
  check(dovetail_tracker_new(client, "c-example", &tracker));

  dovetail_result shuffle = {.size = sizeof shuffle};
  check(dovetail_tracker_register_shuffle(tracker, SHUFFLE_ID, MAPS, REDUCERS, &shuffle));
  for (int map = 0; map < MAPS; map++) {
    send_message(maps[map], shuffle.items[0].data, shuffle.items[0].length);
  }
  dovetail_free(shuffle.owner);

  for (int map = 0; map < MAPS; map++) {
    dovetail_bytes location = receive_message(maps[map]), no_metadata = {NULL, 0};
    bool accepted;
    check(dovetail_tracker_register(tracker, location, no_metadata, &accepted));
    free((void *)location.data);
  }

  for (uint32_t partition = 0; partition < REDUCERS; partition++) {
    dovetail_result plan = {.size = sizeof plan};
    check(dovetail_tracker_plan(tracker, SHUFFLE_ID, 0, MAPS, partition, partition + 1, &plan));
    send_message(reducers[partition], plan.items[0].data, plan.items[0].length);
    dovetail_free(plan.owner);
  }

  uint64_t total = 0;
  for (int partition = 0; partition < REDUCERS; partition++) {
    dovetail_bytes sum = receive_message(reducers[partition]);
    total += *(const uint64_t *)sum.data;
    free((void *)sum.data);
  }
  require(total == (uint64_t)NUMBERS * (NUMBERS - 1) / 2, "the sum is wrong");
  printf("%d numbers add up to %" PRIu64 "\n", NUMBERS, total);

  dovetail_handle deletion;
  check(dovetail_tracker_delete_all(tracker, &deletion));
  check(dovetail_wait(deletion, DOVETAIL_FOREVER, NULL));
  dovetail_free(deletion);
  dovetail_free(tracker);
  dovetail_free(client);
}

// Each worker makes a client of its own, since one that it inherited would belong to the driver.
static int start_worker(void (*run)(int, uint32_t), uint32_t index) {
  int ends[2];
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0, "cannot make a socket");
  pid_t child = fork();
  require(child >= 0, "cannot fork");
  if (child == 0) {
    close(ends[0]);
    run(ends[1], index);
    exit(0);
  }
  close(ends[1]);
  return ends[0];
}

int main(int argc, char **argv) {
  require(dovetail_abi_version() >= DOVETAIL_ABI_VERSION, "the library is older than its header");
  require(argc > 1 && argc <= MAX_SETTINGS, "usage: shuffle root=FOLDER-OR-URL [name=value ...]");
  for (int i = 1; i < argc; i++) {
    char *equals = strchr(argv[i], '=');
    require(equals != NULL, "each argument must be name=value");
    *equals = '\0';
    settings[setting_count++] = (dovetail_setting){argv[i], equals + 1};
  }

  int maps[MAPS], reducers[REDUCERS];
  for (uint32_t map = 0; map < MAPS; map++) {
    maps[map] = start_worker(run_map, map);
  }
  for (uint32_t partition = 0; partition < REDUCERS; partition++) {
    reducers[partition] = start_worker(run_reducer, partition);
  }
  run_driver(maps, reducers);

  for (int status; wait(&status) > 0;) {
    require(status == 0, "a worker failed");
  }
  return 0;
}
