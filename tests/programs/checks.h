/* What the test programs share. A check that fails prints its line and ends the program. */
#include <cmqc.h>
#include <cmqstrc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local MQLONG completion, reason;

#define CHECK(holds) \
  do { \
    if (!(holds)) { \
      printf("%s:%d: %s, after %s\n", __FILE__, __LINE__, #holds, MQRC_STR(reason)); \
      exit(1); \
    } \
  } while (0)

#define GIVES(expected, call, ...) \
  do { \
    call(__VA_ARGS__, &completion, &reason); \
    CHECK(reason == (expected) && (completion == MQCC_OK) == (reason == MQRC_NONE)); \
  } while (0)

static const MQMD md_default = {MQMD_DEFAULT};
static const MQOD od_default = {MQOD_DEFAULT};
static const MQPMO pmo_default = {MQPMO_DEFAULT};
static const MQGMO gmo_default = {MQGMO_DEFAULT};

static inline MQHOBJ open_queue(MQHCONN connection, const char *name, MQLONG options) {
  MQOD od = od_default;
  MQHOBJ queue;
  memcpy(od.ObjectName, name, strlen(name));
  GIVES(MQRC_NONE, MQOPEN, connection, &od, options, &queue);
  return queue;
}

static inline void put_text(MQHCONN connection, MQHOBJ queue, char *text) {
  MQMD md = md_default;
  MQPMO pmo = pmo_default;
  pmo.Options = MQPMO_NO_SYNCPOINT;
  GIVES(MQRC_NONE, MQPUT, connection, queue, &md, &pmo, (MQLONG)strlen(text), text);
}

static inline MQHCONN connect_with(MQCHAR *manager, MQLONG options) {
  MQCNO cno = {MQCNO_DEFAULT};
  MQHCONN connection;
  cno.Options = options;
  GIVES(MQRC_NONE, MQCONNX, manager, &cno, &connection);
  return connection;
}

static inline MQLONG control(MQHCONN connection, MQLONG operation) {
  MQCTLO ctlo = {MQCTLO_DEFAULT};
  MQCTL(connection, operation, &ctlo, &completion, &reason);
  return reason;
}

/* With no queue, it is the event handler. */
static inline void register_callback(MQHCONN connection, MQHOBJ queue, MQCB_FUNCTION *function, MQLONG options) {
  MQCBD cbd = {MQCBD_DEFAULT};
  MQMD md = md_default;
  MQGMO gmo = gmo_default;
  cbd.CallbackType = queue == MQHO_NONE ? MQCBT_EVENT_HANDLER : MQCBT_MESSAGE_CONSUMER;
  cbd.Options = options;
  memcpy(&cbd.CallbackFunction, &function, sizeof function);
  gmo.Options = MQGMO_NO_SYNCPOINT;
  GIVES(MQRC_NONE, MQCB, connection, MQOP_REGISTER, &cbd, queue, &md, &gmo);
}
