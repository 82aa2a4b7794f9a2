/* What the library does with bad arguments, old versions, threads, properties and callbacks. Every structure lies alone
   on the heap at its version's exact length, so valgrind sees any byte that is touched beyond it. */
#define _POSIX_C_SOURCE 200809L
#include "checks.h"

#include <cmqxc.h>
#include <pthread.h>

static void *exact(const void *defaults, MQLONG version, size_t length) {
  char *copy = memcpy(malloc(length), defaults, length);
  return memcpy(copy + 4, &version, 4), copy;
}

static const MQCNO cno_default = {MQCNO_DEFAULT};

static void every_version(void) {
  const size_t cno[] = {12, 24, 152, 168, 200, 224, 256, 272}, od[] = {168, 208, 344, 424};
  const size_t md[] = {324, 364}, pmo[] = {128, 160, 184}, gmo[] = {72, 80, 100, 112};
  for (int round = 0; round < 8; round++) {
    MQHCONN connection;
    MQHOBJ queue;
    MQLONG length;
    char *name = strdup("QSG1"), *buffer = malloc(3);
    GIVES(MQRC_NONE, MQCONNX, name, exact(&cno_default, round + 1, cno[round]), &connection);
    char *object = exact(&od_default, round % 4 + 1, od[round % 4]);
    memcpy(object + 12, "PAY", 3);
    GIVES(MQRC_NONE, MQOPEN, connection, object, MQOO_INPUT_SHARED | MQOO_OUTPUT, &queue);
    GIVES(MQRC_NONE, MQPUT, connection, queue, exact(&md_default, round % 2 + 1, md[round % 2]),
          exact(&pmo_default, round % 3 + 1, pmo[round % 3]), 3, "pay");
    GIVES(MQRC_NONE, MQCMIT, connection);
    char *descriptor = exact(&md_default, round / 4 + 1, md[round / 4]);
    GIVES(MQRC_NONE, MQGET, connection, queue, descriptor, exact(&gmo_default, round % 4 + 1, gmo[round % 4]), 3, buffer,
          &length);
    CHECK(length == 3 && memcmp(buffer, "pay", 3) == 0 && descriptor[4] == round / 4 + 1);
    GIVES(MQRC_NONE, MQDISC, &connection);
  }
}

static void bad_arguments(MQHCONN connection) {
  MQHOBJ queue = open_queue(connection, "OWN", MQOO_INPUT_SHARED | MQOO_OUTPUT), other;
  MQMD md = md_default;
  MQOD od = od_default;
  MQPMO pmo = pmo_default;
  MQGMO gmo = gmo_default;
  MQHCONN second;
  MQLONG length;
  char buffer[8];
  put_text(connection, queue, "stays");

  GIVES(MQRC_Q_MGR_NAME_ERROR, MQCONN, "NONE", &second);
  GIVES(MQRC_HCONN_ERROR, MQCONN, "QSG1", NULL);
  GIVES(MQRC_CNO_ERROR, MQCONNX, "QSG1", NULL, &second);
  GIVES(MQRC_ALREADY_CONNECTED, MQCONN, "QSG1", &second);
  CHECK(second == connection && completion == MQCC_WARNING);
  GIVES(MQRC_OD_ERROR, MQOPEN, connection, NULL, MQOO_OUTPUT, &other);
  GIVES(MQRC_OD_ERROR, MQOPEN, connection, &md, MQOO_OUTPUT, &other);
  GIVES(MQRC_OPTIONS_ERROR, MQOPEN, connection, &od, 0, &other);
  GIVES(MQRC_UNKNOWN_OBJECT_NAME, MQOPEN, connection, &od, MQOO_OUTPUT, &other);
  GIVES(MQRC_MD_ERROR, MQPUT, connection, queue, exact(&md_default, 3, 8), &pmo, 1, "x");
  GIVES(MQRC_PMO_ERROR, MQPUT, connection, queue, &md, exact(&pmo_default, 0, 8), 1, "x");
  GIVES(MQRC_BUFFER_LENGTH_ERROR, MQPUT, connection, queue, &md, &pmo, -1, "x");
  GIVES(MQRC_BUFFER_ERROR, MQPUT, connection, queue, &md, &pmo, 1, NULL);
  GIVES(MQRC_HOBJ_ERROR, MQPUT, connection, 999, &md, &pmo, 1, "x");
  GIVES(MQRC_HCONN_ERROR, MQPUT, 999, queue, &md, &pmo, 1, "x");
  GIVES(MQRC_GMO_ERROR, MQGET, connection, queue, &md, NULL, 8, buffer, &length);
  GIVES(MQRC_BUFFER_ERROR, MQGET, connection, queue, &md, &gmo, 8, NULL, &length);
  GIVES(MQRC_DATA_LENGTH_ERROR, MQGET, connection, queue, &md, &gmo, 8, buffer, NULL);
  GIVES(MQRC_NOT_OPEN_FOR_INQUIRE, MQINQ, connection, queue, 0, NULL, 0, NULL, 0, NULL);
  GIVES(MQRC_FUNCTION_NOT_SUPPORTED, MQSUB, connection, NULL, NULL, NULL);
  MQGET(connection, queue, &md, &gmo, 8, buffer, &length, NULL, NULL);

  GIVES(MQRC_TRUNCATED_MSG_FAILED, MQGET, connection, queue, &md, &gmo, 2, malloc(2), &length);
  CHECK(length == 5);
  gmo.Options = MQGMO_ACCEPT_TRUNCATED_MSG | MQGMO_NO_SYNCPOINT;
  GIVES(MQRC_TRUNCATED_MSG_ACCEPTED, MQGET, connection, queue, &md, &gmo, 0, NULL, &length);
  GIVES(MQRC_NO_MSG_AVAILABLE, MQGET, connection, queue, &md, &gmo, 8, buffer, &length);

  other = queue;
  GIVES(MQRC_OPTION_NOT_VALID_FOR_TYPE, MQCLOSE, connection, &queue, MQCO_DELETE);
  GIVES(MQRC_NONE, MQCLOSE, connection, &queue, MQCO_NONE);
  GIVES(MQRC_HOBJ_ERROR, MQCLOSE, connection, &other, MQCO_NONE);
}

static void browsing_and_attributes(MQHCONN connection) {
  MQLONG all = MQOO_INPUT_SHARED | MQOO_OUTPUT | MQOO_BROWSE | MQOO_INQUIRE | MQOO_SET;
  MQHOBJ queue = open_queue(connection, "PAY", all), other = open_queue(connection, "PAY", all);
  MQMD md = md_default;
  MQGMO gmo = gmo_default;
  MQLONG length, *numbers = malloc(4);
  char buffer[8], *name = malloc(48);
  put_text(connection, queue, "one");
  gmo.Options = MQGMO_BROWSE_FIRST | MQGMO_LOCK;
  GIVES(MQRC_NONE, MQGET, connection, queue, &md, &gmo, 8, buffer, &length);
  md = md_default;
  GIVES(MQRC_NO_MSG_AVAILABLE, MQGET, connection, other, &md, &gmo, 8, buffer, &length);

  MQLONG selectors[] = {MQCA_Q_NAME, MQIA_CURRENT_Q_DEPTH, MQIA_MAX_Q_DEPTH}, inhibit[] = {MQIA_INHIBIT_PUT}, on = 1;
  GIVES(MQRC_INT_ATTR_COUNT_TOO_SMALL, MQINQ, connection, queue, 3, selectors, 1, numbers, 48, name);
  CHECK(numbers[0] == 1 && memcmp(name, "PAY ", 4) == 0);
  GIVES(MQRC_NONE, MQSET, connection, queue, 1, inhibit, 1, &on, 0, NULL);
  MQPMO pmo = pmo_default;
  GIVES(MQRC_PUT_INHIBITED, MQPUT, connection, other, &md, &pmo, 1, "x");
  gmo.Options = MQGMO_MSG_UNDER_CURSOR | MQGMO_NO_SYNCPOINT;
  GIVES(MQRC_NONE, MQGET, connection, queue, &md, &gmo, 8, buffer, &length);
}

static void properties(MQHCONN connection) {
  MQCMHO cmho = {MQCMHO_DEFAULT};
  MQDMHO dmho = {MQDMHO_DEFAULT};
  MQSMPO smpo = {MQSMPO_DEFAULT};
  MQIMPO impo = {MQIMPO_DEFAULT};
  MQMHBO mhbo = {MQMHBO_DEFAULT};
  MQBMHO bmho = {MQBMHO_DEFAULT};
  MQPD pd = {MQPD_DEFAULT};
  MQCHARV name = {MQCHARV_DEFAULT};
  MQMD md = md_default;
  MQHMSG handle, second, stale;
  MQLONG length, type = MQTYPE_STRING, count = 42;
  char header[200], *value = malloc(2);
  name.VSPtr = "count";
  name.VSLength = MQVS_NULL_TERMINATED;
  GIVES(MQRC_NONE, MQCRTMH, connection, &cmho, &handle);
  GIVES(MQRC_NONE, MQCRTMH, connection, &cmho, &second);
  GIVES(MQRC_BUFFER_LENGTH_ERROR, MQSETMP, connection, handle, &smpo, &name, &pd, MQTYPE_INT64, 4, &count);
  GIVES(MQRC_NONE, MQSETMP, connection, handle, &smpo, &name, &pd, MQTYPE_INT32, 4, &count);
  GIVES(MQRC_NONE, MQMHBUF, connection, handle, &mhbo, &name, &md, sizeof header, header, &length);
  GIVES(MQRC_NONE, MQBUFMH, connection, second, &bmho, &md, length, header, &length);
  CHECK(length == 0);
  GIVES(MQRC_PROPERTY_VALUE_TOO_BIG, MQINQMP, connection, second, &impo, &name, &pd, &type, 2, value, &length);
  impo.Options = MQIMPO_CONVERT_TYPE;
  type = MQTYPE_STRING;
  GIVES(MQRC_NONE, MQINQMP, connection, second, &impo, &name, &pd, &type, 2, value, &length);
  CHECK(memcmp(value, "42", 2) == 0);
  stale = second;
  GIVES(MQRC_NONE, MQDLTMH, connection, &second, &dmho);
  GIVES(MQRC_HMSG_ERROR, MQINQMP, connection, stale, &impo, &name, &pd, &type, 2, value, &length);
  GIVES(MQRC_NONE, MQXCNVC, connection, MQDCC_NONE, 1208, 2, "Hi", 37, 2, value, &length);
  CHECK(memcmp(value, "\xc8\x89", 2) == 0);
}

static void consume(MQHCONN connection, PMQVOID md, PMQVOID gmo, PMQVOID data, PMQCBC context) {
  (void)md, (void)gmo;
  MQCTLO ctlo = {MQCTLO_DEFAULT};
  char *seen = context->CallbackArea;
  if (context->CallType == MQCBCT_MSG_REMOVED) {
    strncat(seen, data, (size_t)context->DataLength);
    GIVES(MQRC_NONE, MQCMIT, connection);
  } else if (context->Reason == MQRC_NO_MSG_AVAILABLE) {
    strcat(seen, ".");
    GIVES(MQRC_NONE, MQCTL, connection, MQOP_STOP, &ctlo);
  }
}

static void callbacks(MQHCONN connection) {
  MQHOBJ queue = open_queue(connection, "OWN", MQOO_INPUT_SHARED | MQOO_OUTPUT);
  MQCBD cbd = {MQCBD_DEFAULT};
  MQCTLO ctlo = {MQCTLO_DEFAULT};
  MQMD md = md_default;
  MQGMO gmo = gmo_default;
  char seen[16] = "";
  put_text(connection, queue, "a");
  put_text(connection, queue, "b");
  gmo.Options = MQGMO_WAIT;
  gmo.WaitInterval = 50;
  GIVES(MQRC_CALLBACK_ROUTINE_ERROR, MQCB, connection, MQOP_REGISTER, &cbd, queue, &md, &gmo);
  MQCB_FUNCTION *function = consume;
  memcpy(&cbd.CallbackFunction, &function, sizeof function);
  cbd.CallbackArea = seen;
  GIVES(MQRC_NONE, MQCB, connection, MQOP_REGISTER, &cbd, queue, &md, &gmo);
  GIVES(MQRC_OPERATION_NOT_ALLOWED, MQCTL, connection, MQOP_SUSPEND, &ctlo);
  GIVES(MQRC_NONE, MQCTL, connection, MQOP_START_WAIT, &ctlo);
  CHECK(strcmp(seen, "ab.") == 0);

  gmo.WaitInterval = MQWI_UNLIMITED;
  GIVES(MQRC_NONE, MQCB, connection, MQOP_REGISTER, &cbd, queue, &md, &gmo);
  GIVES(MQRC_NONE, MQCTL, connection, MQOP_START, &ctlo);
  GIVES(MQRC_HCONN_ASYNC_ACTIVE, MQCMIT, connection);
  for (int round = 0; round < 200; round++) {
    GIVES(MQRC_NONE, MQCTL, connection, MQOP_SUSPEND, &ctlo);
    GIVES(MQRC_NONE, MQCMIT, connection);
    GIVES(MQRC_NONE, MQCTL, connection, MQOP_RESUME, &ctlo);
  }
  GIVES(MQRC_NONE, MQCTL, connection, MQOP_STOP, &ctlo);
}

static void status(MQHCONN connection) {
  MQSTS sts = {MQSTS_DEFAULT};
  GIVES(MQRC_NONE, MQSTAT, connection, MQSTAT_TYPE_ASYNC_ERROR, &sts);
  /* As IBM's Go binding writes it. */
  memcpy(sts.StrucId, "STS ", 4);
  GIVES(MQRC_NONE, MQSTAT, connection, MQSTAT_TYPE_ASYNC_ERROR, &sts);
  memcpy(sts.StrucId, "MD  ", 4);
  GIVES(MQRC_STS_ERROR, MQSTAT, connection, MQSTAT_TYPE_ASYNC_ERROR, &sts);
}

static void *commit_from_another_thread(void *connection) {
  GIVES(MQRC_HCONN_ERROR, MQCMIT, *(MQHCONN *)connection);
  return NULL;
}

int main(void) {
  MQHCONN connection, stale;
  pthread_t thread;
  every_version();
  GIVES(MQRC_NONE, MQCONN, "QSG1", &connection);
  bad_arguments(connection);
  browsing_and_attributes(connection);
  properties(connection);
  callbacks(connection);
  status(connection);
  pthread_create(&thread, NULL, commit_from_another_thread, &connection);
  pthread_join(thread, NULL);
  stale = connection;
  GIVES(MQRC_NONE, MQDISC, &connection);
  GIVES(MQRC_HCONN_ERROR, MQDISC, &stale);
  puts("all checks passed");
  return 0;
}
