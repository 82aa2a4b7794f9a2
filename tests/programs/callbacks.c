/* Each case prints the calls that its callbacks get, and the reason codes of its own calls. */
#define _POSIX_C_SOURCE 200809L
#include "checks.h"

#include <semaphore.h>

enum {
  NOTICES = MQCBDO_REGISTER_CALL | MQCBDO_START_CALL | MQCBDO_STOP_CALL | MQCBDO_DEREGISTER_CALL,
  BOTH = MQOO_OUTPUT | MQOO_INPUT_SHARED
};

static MQHCONN connection;
static MQHOBJ first, second;
/* What a callback does once it has printed its call. */
static void (*on_start)(void), (*on_message)(void);
static sem_t stopped, closed;

static void show(MQHCONN own, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  static const char *names[] = {"", "start", "stop", "register", "deregister", "event", "message"};
  (void)own, (void)md, (void)gmo, (void)data;
  printf(" %s%s", names[context->CallType], context->Hobj == MQHO_UNUSABLE_HOBJ ? "(unusable)" : "");
  if (context->Reason != MQRC_NONE) {
    printf("(%d)", context->Reason);
  }
  if (context->CallType == MQCBCT_START_CALL && on_start) {
    on_start();
  }
  if (context->CallType == MQCBCT_MSG_REMOVED && on_message) {
    on_message();
  }
}

static void stop(void) { CHECK(control(connection, MQOP_STOP) == MQRC_NONE); }

static void suspend(void) { CHECK(control(connection, MQOP_SUSPEND) == MQRC_NONE); }

static void close_first(void) {
  GIVES(MQRC_NONE, MQCLOSE, connection, &first, MQCO_NONE);
  printf(" closed");
}

static void stop_and_linger(void) {
  stop();
  sem_post(&stopped);
  sem_wait(&closed);
}

static void register_second(void) {
  register_callback(connection, second, show, NOTICES);
  printf(" returning");
  on_message = stop;
}

static void register_again(void) {
  GIVES(MQRC_NONE, MQCB, connection, MQOP_DEREGISTER, NULL, first, NULL, NULL);
  register_callback(connection, first, show, NOTICES);
  on_message = stop;
}

static void back_out_at_the_stop(MQHCONN own, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  (void)md, (void)gmo, (void)data;
  if (context->CallType == MQCBCT_STOP_CALL) {
    GIVES(MQRC_CONNECTION_BROKEN, MQBACK, own);
  }
}

static void give_up(MQHCONN own, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  show(own, md, gmo, data, context);
  stop();
  GIVES(MQRC_ENVIRONMENT_ERROR, MQDISC, &own);
}

static void stop_and_start(void) {
  stop();
  CHECK(control(connection, MQOP_START) == MQRC_NONE);
  on_message = stop;
}

static void fail_member(void) { CHECK(system("plexq fail member:MQ01 >/dev/null") == 0); }

static void put_through_a_restart(void) {
  MQMD md = md_default;
  MQPMO pmo = pmo_default;
  stop();
  fail_member();
  CHECK(system("(sleep 0.3; plexq restart member:MQ01) >/dev/null &") == 0);
  MQPUT(connection, second, &md, &pmo, 1, "x", &completion, &reason);
  printf(" %d", reason);
}

static void count_in_areas(MQHCONN own, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  static char counts[3];
  if (context->CallType == MQCBCT_MSG_REMOVED) {
    context->CallbackArea = (context->CallbackArea ? (char *)context->CallbackArea : counts) + 1;
    context->ConnectionArea = (context->ConnectionArea ? (char *)context->ConnectionArea : counts) + 1;
    printf(" %td %td", (char *)context->CallbackArea - counts, (char *)context->ConnectionArea - counts);
  }
  if (context->CallbackArea == counts + 2) {
    stop();
  }
  (void)own, (void)md, (void)gmo, (void)data;
}

static MQLONG consume(MQLONG options, void (*action)(void)) {
  on_message = action;
  register_callback(connection, first, show, options);
  return control(connection, MQOP_START_WAIT);
}

static void run(const char *name) {
  if (strcmp(name, "closing") == 0) {
    CHECK(consume(NOTICES, close_first) == MQRC_NO_CALLBACKS_ACTIVE);
  } else if (strcmp(name, "closing-from-outside") == 0) {
    on_message = stop_and_linger;
    register_callback(connection, first, show, NOTICES);
    CHECK(control(connection, MQOP_START) == MQRC_NONE);
    sem_wait(&stopped);
    close_first();
    sem_post(&closed);
  } else if (strcmp(name, "registering") == 0) {
    put_text(connection, second, "c");
    CHECK(consume(MQCBDO_NONE, register_second) == MQRC_NONE);
  } else if (strcmp(name, "registering-again") == 0) {
    CHECK(consume(NOTICES, register_again) == MQRC_NONE);
  } else if (strcmp(name, "giving-up") == 0) {
    register_callback(connection, MQHO_NONE, give_up, MQCBDO_NONE);
    register_callback(connection, second, back_out_at_the_stop, MQCBDO_START_CALL | MQCBDO_STOP_CALL);
    CHECK(control(connection, MQOP_START) == MQRC_NONE);
    suspend();
    fail_member();
    MQCMIT(connection, &completion, &reason);
    printf(" %d", reason);
  } else if (strcmp(name, "stopping-at-the-start") == 0) {
    on_start = stop;
    register_callback(connection, first, show, MQCBDO_START_CALL | MQCBDO_STOP_CALL);
    MQLONG refusal = control(connection, MQOP_START);
    stop();
    printf(" %d", refusal);
  } else if (strcmp(name, "taking-back-a-stop") == 0) {
    CHECK(consume(MQCBDO_NONE, stop_and_start) == MQRC_NONE);
  } else if (strcmp(name, "suspending-a-wait") == 0) {
    printf(" %d", consume(MQCBDO_START_CALL | MQCBDO_STOP_CALL, suspend));
    CHECK(completion == MQCC_WARNING);
    printf(" %d", control(connection, MQOP_START));
    printf(" %d", control(connection, MQOP_RESUME));
  } else if (strcmp(name, "keeping-areas") == 0) {
    register_callback(connection, MQHO_NONE, show, NOTICES);
    register_callback(connection, first, count_in_areas, MQCBDO_NONE);
    CHECK(control(connection, MQOP_START_WAIT) == MQRC_NONE);
  } else if (strcmp(name, "breaking") == 0) {
    on_start = fail_member;
    register_callback(connection, MQHO_NONE, show, MQCBDO_NONE);
    printf(" %d", consume(NOTICES, NULL));
  } else if (strcmp(name, "breaking-while-stopped") == 0) {
    register_callback(connection, MQHO_NONE, show, MQCBDO_NONE);
    fail_member();
    for (int count = 0; count < 2; count++) {
      MQCMIT(connection, &completion, &reason);
      printf(" %d", reason);
    }
  } else {
    CHECK(consume(MQCBDO_NONE, put_through_a_restart) == MQRC_NONE);
  }
}

int main(int count, char **arguments) {
  CHECK(count == 2);
  int reconnects = strcmp(arguments[1], "reconnecting") == 0;
  sem_init(&stopped, 0, 0);
  sem_init(&closed, 0, 0);
  connection = connect_with("MQ01", reconnects ? MQCNO_RECONNECT_Q_MGR : MQCNO_NONE);
  first = open_queue(connection, "DEV.QUEUE.1", BOTH);
  second = open_queue(connection, "DEV.QUEUE.2", BOTH);
  put_text(connection, first, "a");
  put_text(connection, first, "b");
  run(arguments[1]);
  MQHCONN ending = connection;
  MQDISC(&ending, &completion, &reason);
  return 0;
}
