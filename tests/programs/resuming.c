/* Keeps its own record of whether its consumer is started, as Node's binding does: the callback suspends the connection
   and clears the record, and the main thread sets it only after MQCTL has returned. It counts the callbacks that come
   in between. Both threads share one processor, and the main thread gives it up there, as it would on a busy machine. */
#define _GNU_SOURCE
#include <cmqc.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { STARTS = 200, RESUMES = 10 };

static atomic_int is_started;
static int calls, early_calls;
static sem_t called;

static void check(const char *call, MQLONG reason) {
  if (reason != MQRC_NONE) {
    printf("%s gave %d\n", call, reason);
    exit(1);
  }
}

static void control(MQHCONN connection, MQLONG operation) {
  MQCTLO options = {MQCTLO_DEFAULT};
  MQLONG completion, reason;
  MQCTL(connection, operation, &options, &completion, &reason);
  check("MQCTL", reason);
}

static void consume(MQHCONN connection, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  (void)md, (void)gmo, (void)data;
  check("the callback", context->Reason);
  control(connection, MQOP_SUSPEND);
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
  check("sched_setaffinity", sched_setaffinity(0, sizeof one, &one));
  sem_init(&called, 0, 0);

  MQCHAR48 any = "";
  MQOD od = {MQOD_DEFAULT};
  MQHCONN connection;
  MQHOBJ queue;
  MQLONG completion, reason;
  MQCONN(any, &connection, &completion, &reason);
  check("MQCONN", reason);
  strcpy(od.ObjectName, "DEV.QUEUE.1");
  MQOPEN(connection, &od, MQOO_OUTPUT | MQOO_INPUT_SHARED, &queue, &completion, &reason);
  check("MQOPEN", reason);

  MQMD md = {MQMD_DEFAULT};
  MQGMO gmo = {MQGMO_DEFAULT};
  MQCBD cbd = {MQCBD_DEFAULT};
  MQCB_FUNCTION *function = consume;
  memcpy(&cbd.CallbackFunction, &function, sizeof function);
  gmo.Options = MQGMO_NO_SYNCPOINT;
  MQCB(connection, MQOP_REGISTER, &cbd, queue, &md, &gmo, &completion, &reason);
  check("MQCB", reason);

  for (int start = 0; start < STARTS; start++) {
    for (int count = 0; count <= RESUMES; count++) {
      MQPMO pmo = {MQPMO_DEFAULT};
      pmo.Options = MQPMO_NO_SYNCPOINT;
      MQPUT(connection, queue, &md, &pmo, 1, "x", &completion, &reason);
      check("MQPUT", reason);
      control(connection, count == 0 ? MQOP_START : MQOP_RESUME);
      sched_yield();
      is_started = 1;
      await_callback(start == 0);
    }
    control(connection, MQOP_STOP);
  }
  printf("%d callbacks, %d early\n", calls, early_calls);
  return 0;
}
