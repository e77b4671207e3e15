// Any thread can end any wait. The store is a socket of our own that never answers.
#include "check.h"

#include <arpa/inet.h>
#include <pthread.h>
#include <time.h>
#include <unistd.h>

typedef dovetail_status (*call)(dovetail_handle);

typedef struct ending {
  call end;
  dovetail_handle handle;
} ending;

static void *end_soon(void *argument) {
  ending *e = argument;
  nanosleep(&(struct timespec){.tv_nsec = 20000000}, NULL);
  OK(e->end(e->handle));
  return NULL;
}

static void is_ended_by(call end, dovetail_status (*wait)(dovetail_handle, int64_t),
                        dovetail_handle handle) {
  CHECK(wait(handle, 0) == DOVETAIL_PENDING);
  CHECK(wait(handle, 10) == DOVETAIL_PENDING);
  pthread_t thread;
  ending e = {end, handle};
  CHECK(pthread_create(&thread, NULL, end_soon, &e) == 0);
  dovetail_status status = wait(handle, DOVETAIL_FOREVER);
  CHECK(pthread_join(thread, NULL) == 0);
  if (end == dovetail_cancel) {
    CHECK(status == DOVETAIL_CANCELLED && wait(handle, DOVETAIL_FOREVER) == DOVETAIL_CANCELLED);
    OK(dovetail_free(handle));
  } else {
    // On a busy machine the free can come before the wait begins.
    CHECK(status == DOVETAIL_CANCELLED || strstr(dovetail_last_error()->message, "already closed"));
    INVALID(wait(handle, 0), "already closed");
  }
}

static dovetail_status wait_for_operation(dovetail_handle operation, int64_t timeout_ms) {
  return dovetail_wait(operation, timeout_ms, NULL);
}

static dovetail_status wait_for_commit(dovetail_handle writer, int64_t timeout_ms) {
  return dovetail_writer_commit(writer, timeout_ms, NULL);
}

static dovetail_status wait_for_ready(dovetail_handle client, int64_t timeout_ms) {
  dovetail_handle ready;
  return dovetail_client_next_ready(client, timeout_ms, &ready);
}

int main(void) {
  struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof address;
  int silent = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(bind(silent, (struct sockaddr *)&address, length) == 0 && listen(silent, 64) == 0);
  CHECK(getsockname(silent, (struct sockaddr *)&address, &length) == 0);
  char endpoint[64];
  snprintf(endpoint, sizeof endpoint, "http://127.0.0.1:%d", ntohs(address.sin_port));
  dovetail_setting settings[] = {{"root", "s3://bucket/root"},
                                 {"s3.endpoint", endpoint},
                                 {"s3.access-key", "test"},
                                 {"s3.secret-key", "test"}};

  const call ends[] = {dovetail_cancel, dovetail_free};
  for (size_t i = 0; i < COUNT(ends); i++) {
    job j = start_job_with(settings, COUNT(settings), 1, 1);
    dovetail_handle operation, ready;
    OK(dovetail_client_check(j.client, &operation));
    OK(dovetail_watch(operation));
    CHECK(dovetail_client_next_ready(j.client, 10, &ready) == DOVETAIL_PENDING);
    is_ended_by(ends[i], wait_for_operation, operation);
    CHECK(dovetail_client_next_ready(j.client, 0, &ready) == DOVETAIL_OK && ready == operation);

    is_ended_by(ends[i], wait_for_commit, new_writer(j, 0, 0));
    is_ended_by(ends[i], wait_for_ready, j.client);
    j.client = 0;
    free_job(j);
  }
  close(silent);
  return 0;
}
