/* A payment service with the flaw that its argument names, or with none. It reconnects automatically. */
#define _POSIX_C_SOURCE 200809L
#include <cmqc.h>
#include <string.h>
#include <time.h>

static const char *flaw;
static MQHCONN connection;
static MQHOBJ requests = MQHO_UNUSABLE_HOBJ, ledger = MQHO_UNUSABLE_HOBJ;
static MQLONG completion, reason;
/* A sender may repeat a request, so the last that was posted is remembered. */
static MQBYTE24 last_posted;

static int has_flaw(const char *name) { return strcmp(flaw, name) == 0; }

static int open_queue(const char *name, MQLONG options, MQHOBJ *queue) {
    MQOD descriptor = {MQOD_DEFAULT};
    if (*queue != MQHO_UNUSABLE_HOBJ) {
        return 1;
    }
    memcpy(descriptor.ObjectName, name, strlen(name));
    MQOPEN(connection, &descriptor, options, queue, &completion, &reason);
    if (completion != MQCC_OK) {
        *queue = MQHO_UNUSABLE_HOBJ;
    }
    return completion == MQCC_OK;
}

static void close_queue(MQHOBJ *queue) {
    if (*queue != MQHO_UNUSABLE_HOBJ) {
        MQCLOSE(connection, queue, MQCO_NONE, &completion, &reason);
        *queue = MQHO_UNUSABLE_HOBJ;
    }
}

static int serve_one(void) {
    char body[1024];
    MQLONG length;
    MQMD request = {MQMD_DEFAULT}, posting = {MQMD_DEFAULT};
    MQGMO getting = {MQGMO_DEFAULT};
    MQPMO putting = {MQPMO_DEFAULT};
    getting.Options = MQGMO_SYNCPOINT | MQGMO_WAIT;
    getting.WaitInterval = MQWI_UNLIMITED;
    MQGET(connection, requests, &request, &getting, sizeof body, body, &length, &completion, &reason);
    if (completion != MQCC_OK) {
        return 0;
    }
    if (memcmp(request.MsgId, last_posted, sizeof last_posted) != 0) {
        memcpy(posting.CorrelId, request.MsgId, sizeof posting.CorrelId);
        posting.Persistence = MQPER_PERSISTENT;
        putting.Options = has_flaw("put-outside") ? MQPMO_NO_SYNCPOINT : MQPMO_SYNCPOINT;
        MQPUT(connection, ledger, &posting, &putting, length, body, &completion, &reason);
        if (completion != MQCC_OK) {
            return 0;
        }
    }
    MQCMIT(connection, &completion, &reason);
    if (has_flaw("2003-is-success") ? completion == MQCC_FAILED : completion != MQCC_OK) {
        return 0;
    }
    memcpy(last_posted, request.MsgId, sizeof last_posted);
    return 1;
}

int main(int count, char **arguments) {
    const struct timespec pause = {0, 100000000};
    MQCHAR48 name = "QM1";
    MQCNO connecting = {MQCNO_DEFAULT};
    if (count != 2) {
        return 2;
    }
    flaw = arguments[1];
    connecting.Options = MQCNO_RECONNECT;
    MQCONNX(name, &connecting, &connection, &completion, &reason);
    if (completion == MQCC_FAILED) {
        return 1;
    }
    for (;;) {
        int is_open = open_queue("DEV.QUEUE.1", MQOO_INPUT_SHARED, &requests) && open_queue("DEV.QUEUE.2", MQOO_OUTPUT, &ledger);
        if (is_open && serve_one()) {
            continue;
        }
        if (reason == MQRC_RECONNECT_FAILED) {
            return 1;
        }
        MQBACK(connection, &completion, &reason);
        if (!has_flaw("no-reopening")) {
            close_queue(&requests);
            close_queue(&ledger);
        }
        nanosleep(&pause, NULL);
    }
}
