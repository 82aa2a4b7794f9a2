/* Two threads keep calling the library while the main one does something else. A fault here is a hang. */
#define _POSIX_C_SOURCE 200809L
#include "checks.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

enum { THREADS = 2, ROUNDS = 200, PATIENCE_SECONDS = 120 };

static MQHCONN shared;
static MQHCONN in_child;
static atomic_long calls[THREADS];

static void ignore(MQHCONN connection, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  (void)connection, (void)md, (void)gmo, (void)data, (void)context;
}

static void *keep_committing(void *count) {
  for (;;) {
    MQCMIT(shared, &completion, &reason);
    CHECK(reason == MQRC_NONE || reason == MQRC_HCONN_ASYNC_ACTIVE);
    ++*(atomic_long *)count;
    sched_yield();
  }
  return NULL;
}

static void use_a_message_handle(MQHCONN connection) {
  MQCMHO cmho = {MQCMHO_DEFAULT};
  MQDMHO dmho = {MQDMHO_DEFAULT};
  MQHMSG handle;
  GIVES(MQRC_NONE, MQCRTMH, connection, &cmho, &handle);
  GIVES(MQRC_NONE, MQDLTMH, connection, &handle, &dmho);
}

static void *keep_using_handles(void *unused) {
  for (;;) {
    use_a_message_handle(shared);
  }
  return unused;
}

static void start_threads(void *(*work)(void *)) {
  for (int place = 0; place < THREADS; place++) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, work, &calls[place]) == 0);
  }
}

static void await_a_call_from_each(void) {
  for (int place = 0; place < THREADS; place++) {
    long before = calls[place];
    while (calls[place] < before + 2) {
      sched_yield();
    }
  }
}

static void call_while_suspended(void) {
  register_callback(shared, open_queue(shared, "DEV.QUEUE.1", MQOO_INPUT_SHARED), ignore, MQCBDO_NONE);
  CHECK(control(shared, MQOP_START) == MQRC_NONE);
  start_threads(keep_committing);
  for (int round = 0; round < ROUNDS; round++) {
    CHECK(control(shared, MQOP_SUSPEND) == MQRC_NONE);
    await_a_call_from_each();
    CHECK(control(shared, MQOP_RESUME) == MQRC_NONE);
    await_a_call_from_each();
  }
}

/* It is registered before the library's own handler, and so runs first. */
static void connect_child(void) {
  alarm(PATIENCE_SECONDS);
  in_child = connect_with("QM1", MQCNO_NONE);
}

static void fork_children(void) {
  start_threads(keep_using_handles);
  for (int round = 0; round < ROUNDS; round++) {
    if (fork() == 0) {
      GIVES(MQRC_HCONN_ERROR, MQCMIT, shared);
      use_a_message_handle(in_child);
      GIVES(MQRC_NONE, MQDISC, &in_child);
      _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
  }
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  alarm(PATIENCE_SECONDS);
  CHECK(pthread_atfork(NULL, NULL, connect_child) == 0);
  shared = connect_with("QM1", MQCNO_HANDLE_SHARE_BLOCK);
  if (strcmp(arguments[1], "forking") == 0) {
    fork_children();
  } else {
    call_while_suspended();
  }
  puts("done");
  return 0;
}
