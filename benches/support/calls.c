/* The MQI benchmark's client. Each mode runs for a second and prints one figure. */
#include <arpa/inet.h>
#include <cmqc.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

enum { BODY = 1024, MOST_THREADS = 64 };

static pthread_barrier_t ready;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void check(const char *call, MQLONG reason) {
    if (reason != MQRC_NONE) {
        fprintf(stderr, "%s gave %d\n", call, reason);
        exit(1);
    }
}

static MQHCONN connect_to_group(void) {
    MQCHAR48 any = "";
    MQHCONN connection;
    MQLONG completion, reason;
    MQCONN(any, &connection, &completion, &reason);
    check("MQCONN", reason);
    return connection;
}

static MQHOBJ open_queue(MQHCONN connection, const char *name, MQLONG options) {
    MQOD descriptor = {MQOD_DEFAULT};
    MQHOBJ queue;
    MQLONG completion, reason;
    memcpy(descriptor.ObjectName, name, strlen(name));
    MQOPEN(connection, &descriptor, options, &queue, &completion, &reason);
    check("MQOPEN", reason);
    return queue;
}

static void put(MQHCONN connection, MQHOBJ queue, MQLONG persistence) {
    static char body[BODY];
    MQMD descriptor = {MQMD_DEFAULT};
    MQPMO options = {MQPMO_DEFAULT};
    MQLONG completion, reason;
    descriptor.Persistence = persistence;
    options.Options = MQPMO_NO_SYNCPOINT;
    MQPUT(connection, queue, &descriptor, &options, BODY, body, &completion, &reason);
    check("MQPUT", reason);
}

static void get(MQHCONN connection, MQHOBJ queue) {
    char body[BODY];
    MQMD descriptor = {MQMD_DEFAULT};
    MQGMO options = {MQGMO_DEFAULT};
    MQLONG length, completion, reason;
    options.Options = MQGMO_NO_SYNCPOINT;
    MQGET(connection, queue, &descriptor, &options, BODY, body, &length, &completion, &reason);
    check("MQGET", reason);
}

/* Microseconds for a body to go to another process over a Unix socket, and a byte to come back. */
static double round_trip(void) {
    char body[BODY] = "";
    int ends[2];
    check("socketpair", socketpair(AF_UNIX, SOCK_STREAM, 0, ends));
    if (fork() == 0) {
        close(ends[0]);
        while (read(ends[1], body, BODY) > 0 && write(ends[1], body, 1) == 1) {
        }
        _exit(0);
    }
    long trips = 0;
    double began = now();
    while (now() - began < 1) {
        check("write", write(ends[0], body, BODY) != BODY);
        check("read", read(ends[0], body, BODY) != 1);
        trips++;
    }
    double taken = now() - began;
    close(ends[0]);
    wait(NULL);
    return taken / (double)trips * 1e6;
}

/* Microseconds for each call, timing either the puts or the gets. */
static double put_and_get(const char *name, int times_gets) {
    enum { BATCH = 100 };
    MQHCONN connection = connect_to_group();
    MQHOBJ queue = open_queue(connection, name, MQOO_OUTPUT | MQOO_INPUT_SHARED);
    double taken[2] = {0, 0};
    long calls = 0;
    while (taken[0] + taken[1] < 1) {
        double began = now();
        for (int count = 0; count < BATCH; count++) {
            put(connection, queue, MQPER_NOT_PERSISTENT);
        }
        double between = now();
        for (int count = 0; count < BATCH; count++) {
            get(connection, queue);
        }
        taken[0] += between - began;
        taken[1] += now() - between;
        calls += BATCH;
    }
    return taken[times_gets] / (double)calls * 1e6;
}

static void *put_durably(void *rate) {
    MQHCONN connection = connect_to_group();
    MQHOBJ queue = open_queue(connection, "PAY.IN", MQOO_OUTPUT);
    pthread_barrier_wait(&ready);
    long puts = 0;
    double began = now();
    while (now() - began < 1) {
        put(connection, queue, MQPER_PERSISTENT);
        puts++;
    }
    *(double *)rate = (double)puts / (now() - began);
    return NULL;
}

/* Sends a frame, and reads to the end of the one that answers it. */
static void exchange(int server, const char *frame, size_t length, const char *expected) {
    char answer[256];
    ssize_t filled = 0;
    check("write", write(server, frame, length) != (ssize_t)length);
    while (!memchr(answer, 0, (size_t)filled)) {
        ssize_t more = read(server, answer + filled, sizeof answer - (size_t)filled);
        check("read", more <= 0);
        filled += more;
    }
    check(expected, !strstr(answer, expected));
}

static void *send_durably(void *rate) {
    static const char greeting[] = "CONNECT\naccept-version:1.2\nhost:localhost\n\n";
    char frame[2 * BODY] = "SEND\ndestination:/queue/PAY.IN\npersistent:true\nreceipt:1\ncontent-length:1024\n\n";
    memset(frame + strlen(frame), 'x', BODY);
    size_t length = strlen(frame) + 1;
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK)};
    address.sin_port = htons((uint16_t)atoi(strrchr(getenv("PLEXQ_STOMP"), ':') + 1));
    int server = socket(AF_INET, SOCK_STREAM, 0), on = 1;
    setsockopt(server, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    check("connect", connect(server, (struct sockaddr *)&address, sizeof address));
    exchange(server, greeting, sizeof greeting, "CONNECTED");
    pthread_barrier_wait(&ready);
    long puts = 0;
    double began = now();
    while (now() - began < 1) {
        exchange(server, frame, length, "RECEIPT");
        puts++;
    }
    *(double *)rate = (double)puts / (now() - began);
    return NULL;
}

/* Puts a second. */
static double durable_puts(int threads, void *(*work)(void *)) {
    pthread_t thread[MOST_THREADS];
    double rates[MOST_THREADS];
    double total = 0;
    check("the count of threads", threads < 1 || threads > MOST_THREADS);
    pthread_barrier_init(&ready, NULL, (unsigned)threads);
    for (int place = 0; place < threads; place++) {
        check("pthread_create", pthread_create(&thread[place], NULL, work, &rates[place]));
    }
    for (int place = 0; place < threads; place++) {
        pthread_join(thread[place], NULL);
        total += rates[place];
    }
    return total;
}

/* Microseconds to open a temporary queue and close it. */
static double temporary_queues(const char *model) {
    MQHCONN connection = connect_to_group();
    long opens = 0;
    double began = now();
    while (now() - began < 1) {
        MQHOBJ queue = open_queue(connection, model, MQOO_INPUT_EXCLUSIVE);
        MQLONG completion, reason;
        MQCLOSE(connection, &queue, MQCO_NONE, &completion, &reason);
        check("MQCLOSE", reason);
        opens++;
    }
    return (now() - began) / (double)opens * 1e6;
}

int main(int count, char **arguments) {
    check("the count of arguments", count != 3);
    const char *mode = arguments[1];
    double figure;
    if (strcmp(mode, "put") == 0 || strcmp(mode, "get") == 0) {
        figure = put_and_get(arguments[2], strcmp(mode, "get") == 0);
    } else if (strcmp(mode, "durable") == 0) {
        figure = durable_puts(atoi(arguments[2]), put_durably);
    } else if (strcmp(mode, "stomp") == 0) {
        figure = durable_puts(atoi(arguments[2]), send_durably);
    } else if (strcmp(mode, "temporary") == 0) {
        figure = temporary_queues(arguments[2]);
    } else {
        figure = round_trip();
    }
    printf("%f", figure);
    return 0;
}
