#include "lib/connection.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/un.h>

#define READ_BYTES (128 * KIB)

const char *connection_path(void)
{
	const char *path = getenv("SNIP_SOCKET");

	return path && *path ? path : "/run/snipd/snipd.sock";
}

int connection_open(struct connection *connection)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = connection_path();

	*connection = CONNECTION_CLOSED;
	if (strlen(path) >= sizeof(address.sun_path))
		return -ENAMETOOLONG;
	FORMAT(address.sun_path, "%s", path);

	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	TRY_SYS(fd);
	TRY_SYS(connect(fd, (struct sockaddr *)&address, sizeof(address)));
	TRY_SYS(fcntl(fd, F_SETFL, O_NONBLOCK));
	connection->fd = take_fd(&fd);
	return 0;
}

void connection_close(struct connection *connection)
{
	close_fd(&connection->fd);
	buffer_free(&connection->in);
	buffer_free(&connection->out);
	*connection = CONNECTION_CLOSED;
}

void connection_explain(struct buffer *out, int error)
{
	const char *path = connection_path();

	switch (-error) {
	case ENOENT:
	case ECONNREFUSED:
		buffer_printf(out,
			      "snipd is not running at %s: start it with 'sudo systemctl start "
			      "snipd.socket', or set SNIP_SOCKET to its socket",
			      path);
		break;
	case ECONNRESET:
		buffer_puts(out, "snipd closed the connection before it answered: it may have been "
				 "stopped or restarted, so try again");
		break;
	case EBADMSG:
		buffer_printf(out, "what answers at %s does not speak snipd's protocol", path);
		break;
	default:
		buffer_printf(out, "cannot reach snipd at %s: %s", path, strerror(-error));
	}
}

void connection_send(struct connection *connection, const char *request, size_t size)
{
	buffer_add(&connection->out, request, size);
	buffer_puts(&connection->out, "\n");
}

short connection_events(const struct connection *connection)
{
	return connection->out.size ? POLLIN | POLLOUT : POLLIN;
}

static int write_some(struct connection *connection)
{
	struct buffer *out = &connection->out;
	int n = or_errno(send(connection->fd, out->data, out->size, MSG_NOSIGNAL));

	/* A daemon that turns us away shuts the socket, and its reason is still there to read. */
	if (n == -EPIPE || n == -ECONNRESET)
		buffer_free(out);
	else if (n >= 0)
		buffer_consume(out, (size_t)n);
	else if (n != -EAGAIN)
		return n;
	return 0;
}

static void drop_taken(struct connection *connection)
{
	if (connection->taken)
		buffer_consume(&connection->in, connection->taken);
	connection->taken = 0;
}

int connection_pump(struct connection *connection)
{
	if (connection->out.size)
		TRY(write_some(connection));
	drop_taken(connection);

	int n = buffer_read(&connection->in, connection->fd, READ_BYTES);
	if (n == 0 || n == -ECONNRESET)
		connection->ended = true;
	else if (n != -EAGAIN)
		TRY(n);
	return 0;
}

int connection_next(struct connection *connection, struct json *reply)
{
	const struct buffer *in = &connection->in;
	const char *end = NULL;

	drop_taken(connection);
	if (in->size > connection->scanned)
		end = memchr(in->data + connection->scanned, '\n', in->size - connection->scanned);
	if (!end) {
		connection->scanned = in->size;
		return connection->ended ? -ECONNRESET : 0;
	}
	connection->scanned = 0;
	connection->taken = (size_t)(end - in->data) + 1;
	if (json_parse(in->data, connection->taken, reply, NULL) < 0 ||
	    json_type(*reply) != JSON_OBJECT)
		return -EBADMSG;
	return 1;
}

int connection_receive(struct connection *connection, struct json *reply)
{
	int r;

	while ((r = connection_next(connection, reply)) == 0) {
		struct pollfd ready = { connection->fd, connection_events(connection), 0 };

		TRY_SYS(TEMP_FAILURE_RETRY(poll(&ready, 1, -1)));
		TRY(connection_pump(connection));
	}
	return MIN(r, 0);
}

int connection_ask(struct connection *connection, const char *request, struct buffer *store,
		   struct json *reply)
{
	struct json borrowed = { 0 };

	connection_send(connection, request, strlen(request));
	TRY(connection_receive(connection, &borrowed));
	buffer_free(store);
	buffer_add(store, borrowed.text, borrowed.size);
	*reply = (struct json){ store->data, store->size };
	return 0;
}
