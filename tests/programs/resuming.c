/* Keeps its own record of whether its consumer is started, as Node's binding does: the callback suspends the connection
   and clears the record, and the main thread sets it only after MQCTL has returned. It counts the callbacks that come
   in between. Both threads share one processor, and the main thread gives it up there, as it would on a busy machine. */
#define _GNU_SOURCE
#include "checks.h"

#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { STARTS = 200, RESUMES = 10 };

static atomic_int is_started;
static int calls, early_calls;
static sem_t called;

static void consume(MQHCONN connection, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  (void)md, (void)gmo, (void)data;
  CHECK(context->Reason == MQRC_NONE);
  CHECK(control(connection, MQOP_SUSPEND) == MQRC_NONE);
  calls++;
  early_calls += !atomic_exchange(&is_started, 0);
  sem_post(&called);
}

/* A thread that never sleeps must get its callback too. */
static void await_callback(int spins) {
  if (spins) {
    while (sem_trywait(&called) != 0) {
    }
  } else {
    sem_wait(&called);
  }
  is_started = 0;
}

int main(void) {
  cpu_set_t one;
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  CHECK(sched_setaffinity(0, sizeof one, &one) == 0);
  sem_init(&called, 0, 0);

  MQHCONN connection = connect_with("QM1", MQCNO_NONE);
  MQHOBJ queue = open_queue(connection, "DEV.QUEUE.1", MQOO_OUTPUT | MQOO_INPUT_SHARED);
  register_callback(connection, queue, consume, MQCBDO_NONE);
  for (int start = 0; start < STARTS; start++) {
    for (int count = 0; count <= RESUMES; count++) {
      put_text(connection, queue, "x");
      CHECK(control(connection, count == 0 ? MQOP_START : MQOP_RESUME) == MQRC_NONE);
      sched_yield();
      is_started = 1;
      await_callback(start == 0);
    }
    CHECK(control(connection, MQOP_STOP) == MQRC_NONE);
  }
  printf("%d callbacks, %d early\n", calls, early_calls);
  return 0;
}
