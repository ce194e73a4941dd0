#include "proxy/relay.h"

#include <netinet/tcp.h>
#include <sys/socket.h>

#include "proxy/dial.h"
#include "proxy/hop.h"
#include "proxy/tally.h"

#define CHUNK_BYTES (32 * KIB)
/* The kernel grows a receive buffer to megabytes, and the proxy has memory for only a few such. */
#define MAX_ROOMY 4

#define BAD_REQUEST "400 Bad Request"
#define FORBIDDEN "403 Forbidden"
#define BAD_GATEWAY "502 Bad Gateway"

enum phase {
	READING_HEAD,
	DIALLING,
	FORWARDING, /* one plain request, and its response */
	TUNNELLING,
	ANSWERING, /* with an error of our own */
};

/* One direction. Its source is read only when nothing is waiting, which bounds the memory. */
struct flow {
	struct buffer waiting;
	bool ended; /* the source has no more */
	bool shut;  /* the other side has been told so, or takes no more */
};

struct relay {
	enum phase phase;
	int client, server;
	struct flow up, down;
	struct hop request, response;
	bool responded; /* a whole final head has come from the server */
	bool roomy;     /* the server's receive buffer may grow */
	struct dial dial;
};

static size_t roomy_count;

/* Small writes must not wait for more, and the kernel's queues count against our memory. */
static void tune(int fd)
{
	int on = 1, unsent_bytes = CHUNK_BYTES;

	(void)setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on));
	(void)setsockopt(fd, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_bytes, sizeof(unsent_bytes));
}

struct relay *relay_new(int client)
{
	struct relay *relay = must(malloc(sizeof(*relay)));

	*relay = (struct relay){ .client = client, .server = -1 };
	hop_start(&relay->request, HOP_REQUEST);
	hop_start(&relay->response, HOP_RESPONSE);
	tune(client);
	return relay;
}

/* A reset keeps a transfer that was cut short from looking complete. */
static void relay_free(struct relay *relay, bool reset)
{
	const struct linger at_once = { .l_onoff = 1 };

	if (reset) {
		(void)setsockopt(relay->client, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
		(void)setsockopt(relay->server, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once));
	}
	roomy_count -= relay->roomy;
	close_fd(&relay->client);
	close_fd(&relay->server);
	buffer_free(&relay->up.waiting);
	buffer_free(&relay->down.waiting);
	hop_free(&relay->request);
	hop_free(&relay->response);
	free(relay);
}

static void stop_sending(struct relay *relay)
{
	buffer_free(&relay->up.waiting);
	relay->up.shut = true;
}

/*
 * The reason is in the status line too, since that is all that clients show of a failed CONNECT.
 * The rest of the request is still read, because closing on it would reset the answer away.
 */
static int answer(struct relay *relay, const char *status, const char *what, const char *why)
{
	auto_free char *line = format("snipd: %s%s", what, why);

	buffer_printf(&relay->down.waiting,
		      "HTTP/1.1 %s (%s)\r\nContent-Type: text/plain\r\nContent-Length: %zu\r\n"
		      "Connection: close\r\n\r\n",
		      status, line, strlen(line) + 1);
	if (!hop_is_head(&relay->request))
		buffer_printf(&relay->down.waiting, "%s\n", line);
	relay->phase = ANSWERING;
	relay->down.ended = true;
	stop_sending(relay);
	close_fd(&relay->server);
	return 0;
}

static int answer_bad_request(struct relay *relay)
{
	return answer(relay, BAD_REQUEST, "bad request: ", relay->request.fault);
}

static int answer_bad_response(struct relay *relay, const char *why)
{
	return answer(relay, BAD_GATEWAY, "bad response from the server: ", why);
}

/* True once it has acknowledged the end of what we send, so that a reset loses nothing. */
static bool has_received_all(int fd)
{
	struct tcp_info info;

	return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){ sizeof(info) }) == 0 &&
	       info.tcpi_state == TCP_FIN_WAIT2;
}

/* Whatever follows a plain request's body is dropped. */
static int take_payload(struct relay *relay, const char *data, size_t size)
{
	/* A tunnel's client may never read, and then only a failed write tells it of the loss. */
	if (relay->up.shut)
		return relay->phase == TUNNELLING && has_received_all(relay->client) ? -EPIPE : 0;
	int used = hop_is_connect(&relay->request) ? (int)size
						   : hop_read_body(&relay->request, data, size);
	if (used < 0)
		return relay->responded ? used : answer_bad_request(relay);
	buffer_add(&relay->up.waiting, data, (size_t)used);
	return 0;
}

static int take_request_head(struct relay *relay, const char *data, size_t size)
{
	int used = hop_read_head(&relay->request, data, size);
	struct host target;

	if (used >= 0 && !relay->request.head_ended)
		return 0;
	if (used < 0 || hop_pass_request(&relay->request, &target, &relay->up.waiting) < 0)
		return answer_bad_request(relay);
	TRY(take_payload(relay, data + used, size - (size_t)used));
	if (relay->phase == READING_HEAD) {
		relay->phase = DIALLING;
		dial_start(&relay->dial, &target);
	}
	return 0;
}

static int take_response(struct relay *relay, const char *data, size_t size)
{
	while (relay->phase == FORWARDING && !relay->responded && size) {
		int used = hop_read_head(&relay->response, data, size);

		if (used < 0)
			return answer_bad_response(relay, relay->response.fault);
		if (!relay->response.head_ended)
			return 0;
		hop_pass_response(&relay->response, &relay->down.waiting);
		relay->responded = !hop_is_interim(&relay->response);
		hop_free(&relay->response);
		hop_start(&relay->response, HOP_RESPONSE);
		data += used;
		size -= (size_t)used;
	}
	buffer_add(&relay->down.waiting, data, size);
	return 0;
}

static int read_client(struct relay *relay)
{
	char data[CHUNK_BYTES];
	int size = or_errno(read(relay->client, data, sizeof(data)));

	if (size < 0)
		return size == -EAGAIN ? 0 : size;
	relay->up.ended = size == 0;
	if (relay->phase != READING_HEAD)
		return take_payload(relay, data, (size_t)size);
	if (size == 0)
		return answer(relay, BAD_REQUEST, "bad request: ", "it ends too soon");
	return take_request_head(relay, data, (size_t)size);
}

static int out_of_bytes(struct relay *relay)
{
	tally_out_of_bytes();
	if (relay->phase == TUNNELLING || relay->responded)
		return -EDQUOT;
	return answer(relay, FORBIDDEN, "", "this run has used up its network_bytes");
}

static int read_server(struct relay *relay)
{
	char data[CHUNK_BYTES];
	size_t most = tally_bytes_left(sizeof(data));
	/* With nothing left, one byte is still asked for: a transfer may end exactly at the cap. */
	int size = or_errno(read(relay->server, data, MAX(most, 1)));

	if (size == -EAGAIN)
		return 0;
	if (size <= 0 && relay->phase == FORWARDING && !relay->responded)
		return answer_bad_response(relay, size ? strerror(-size) : "it ends too soon");
	TRY(size);
	if ((size_t)size > most)
		return out_of_bytes(relay);
	tally_add_bytes(0, (size_t)size);
	relay->down.ended = size == 0;
	return take_response(relay, data, (size_t)size);
}

static int write_server(struct relay *relay)
{
	struct buffer *waiting = &relay->up.waiting;
	size_t most = tally_bytes_left(waiting->size);

	if (most == 0)
		return out_of_bytes(relay);
	int size = or_errno(write(relay->server, waiting->data, most));
	if (size >= 0) {
		tally_add_bytes((size_t)size, 0);
		buffer_consume(waiting, (size_t)size);
	} else if (size != -EAGAIN) {
		/* A server that takes no more may have answered already. */
		stop_sending(relay);
	}
	return 0;
}

static int write_client(struct relay *relay)
{
	int r = buffer_write(&relay->down.waiting, relay->client);

	return r == -EAGAIN ? 0 : r;
}

static void follow_dial(struct relay *relay, bool ready)
{
	struct dial *dial = &relay->dial;

	dial_continue(dial, ready);
	if (dial->state == DIAL_REFUSED)
		answer(relay, FORBIDDEN, "", dial->why);
	if (dial->state == DIAL_FAILED)
		answer(relay, BAD_GATEWAY, "", dial->why);
	if (dial->state != DIAL_CONNECTED)
		return;
	relay->server = take_fd(&dial->fd);
	tune(relay->server);
	relay->roomy = roomy_count < MAX_ROOMY;
	roomy_count += relay->roomy;
	if (!relay->roomy)
		(void)setsockopt(relay->server, SOL_SOCKET, SO_RCVBUF, &(int){ CHUNK_BYTES },
				 sizeof(int));
	relay->phase = hop_is_connect(&relay->request) ? TUNNELLING : FORWARDING;
	if (relay->phase == TUNNELLING)
		buffer_puts(&relay->down.waiting, "HTTP/1.1 200 Connection established\r\n\r\n");
}

static bool wants_more(const struct flow *flow)
{
	return !flow->ended && flow->waiting.size == 0;
}

static void pass_end(struct flow *flow, int to)
{
	if (flow->ended && flow->waiting.size == 0 && !flow->shut) {
		(void)shutdown(to, SHUT_WR);
		flow->shut = true;
	}
}

/* A descriptor with no events would still report a hang-up, over and over. */
static struct pollfd watch(int fd, const struct flow *from, const struct flow *to)
{
	short events = (wants_more(from) ? POLLIN : 0) | (to->waiting.size ? POLLOUT : 0);

	return (struct pollfd){ .fd = events ? fd : -1, .events = events };
}

uint64_t relay_watch(const struct relay *relay, struct pollfd *watched)
{
	if (relay->phase == DIALLING) {
		watched[0] = (struct pollfd){ .fd = -1 };
		watched[1] = (struct pollfd){ .fd = relay->dial.fd, .events = POLLOUT };
		/* Another relay's lookup may have brought this one's answer in. */
		bool answered = relay->dial.state == DIAL_LOOKING_UP && !relay->dial.lookup.pending;
		return answered ? 0 : relay->dial.deadline_us;
	}
	watched[0] = watch(relay->client, &relay->up, &relay->down);
	watched[1] = watch(relay->server, &relay->down, &relay->up);
	return UINT64_MAX;
}

static int move_bytes(struct relay *relay, bool client_ready, bool server_ready)
{
	if (!client_ready && !server_ready && relay->phase != DIALLING)
		return 0;
	if (client_ready && wants_more(&relay->up))
		TRY(read_client(relay));
	if (relay->phase == DIALLING)
		follow_dial(relay, server_ready);
	if (relay->server >= 0 && relay->up.waiting.size)
		TRY(write_server(relay));
	if (relay->server >= 0 && server_ready && wants_more(&relay->down))
		TRY(read_server(relay));
	if (relay->down.waiting.size)
		TRY(write_client(relay));
	pass_end(&relay->up, relay->server);
	pass_end(&relay->down, relay->client);
	return 0;
}

bool relay_serve(struct relay *relay, const struct pollfd *watched)
{
	bool broken = move_bytes(relay, watched[0].revents, watched[1].revents) < 0;

	if (!broken && !(relay->up.ended && relay->up.shut && relay->down.shut))
		return true;
	relay_free(relay, broken);
	return false;
}
