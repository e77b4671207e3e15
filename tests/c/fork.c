// A child cannot use or harm the handles that it inherits, and can make its own.
#include "check.h"

#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

static uint8_t large[20 << 20];

static void *wait_until_cancelled(void *client) {
  dovetail_handle ready;
  CHECK(dovetail_client_next_ready(*(dovetail_handle *)client, DOVETAIL_FOREVER, &ready) ==
        DOVETAIL_CANCELLED);
  return NULL;
}

static void run_child(const char *root, job j, dovetail_handle writer, dovetail_handle reader) {
  dovetail_handle unused;
  char text[256];
  INVALID(dovetail_writer_commit(writer, DOVETAIL_FOREVER, NULL), "fork()");
  INVALID(write_one(writer, 0, text_bytes("row")), "fork()");
  INVALID(dovetail_writer_abort(writer, &unused), "fork()");
  INVALID(dovetail_cancel(writer), "fork()");
  INVALID(read_text(reader, DOVETAIL_FOREVER, text), "fork()");
  INVALID(dovetail_client_check(j.client, &unused), "fork()");
  INVALID(dovetail_client_next_ready(j.client, DOVETAIL_FOREVER, &unused), "fork()");
  INVALID(dovetail_tracker_delete_all(j.tracker, &unused), "fork()");

  // What the parent was lent can still be read.
  job own = start_job(root, 1, 1);
  OK(dovetail_writer_new(own.client, j.shuffle, 0, 1, NULL, &unused));
  OK(dovetail_free(unused));
  OK(dovetail_free(writer));
  OK(dovetail_free(reader));
  free_job(j);

  writer = new_writer(own, 0, 0);
  OK(write_one(writer, 0, text_bytes("the child's")));
  publish(own, writer);
  reader = new_reader(own, 1, 1);
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, "the child's"));
  OK(dovetail_free(reader));
  end_job(own);
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  dovetail_setting settings[] = {{"root", arguments[1]}, {"memory", "4m"}, {"compression", "none"}};
  job j = start_job_with(settings, COUNT(settings), 2, 1);
  dovetail_handle writer = new_writer(j, 0, 0);
  OK(write_one(writer, 0, text_bytes("the parent's")));
  publish(j, writer);
  dovetail_handle reader = new_reader(j, 1, 1);
  pthread_t waiter;
  CHECK(pthread_create(&waiter, NULL, wait_until_cancelled, &j.client) == 0);
  writer = new_writer(j, 1, 0);
  OK(write_one(writer, 0, (dovetail_bytes){large, sizeof large}));

  pid_t child = fork();
  if (child == 0) {
    alarm(60);
    run_child(arguments[1], j, writer, reader);
    _exit(0);
  }
  int status;
  CHECK(waitpid(child, &status, 0) == child && status == 0);

  char text[256];
  CHECK(read_text(reader, DOVETAIL_FOREVER, text) == DOVETAIL_OK && !strcmp(text, "the parent's"));
  OK(dovetail_free(reader));
  publish(j, writer);
  OK(dovetail_cancel(j.client));
  CHECK(pthread_join(waiter, NULL) == 0);
  end_job(j);
  return 0;
}
