/* snip-http: an unprivileged client of snipd that serves runs over HTTP. */
#include <err.h>
#include <getopt.h>
#include <netdb.h>
#include <signal.h>
#include <sys/resource.h>
#include <systemd/sd-daemon.h>

#include "base/units.h"
#include "http/queue.h"
#include "http/server.h"
#include "http/tokens.h"
#include "lib/connection.h"

#define EXIT_USAGE 2
#define MAX_TIMEOUT_MS ((uint64_t)24 * 3600 * 1000)

static const char usage[] =
	"Usage: snip-http --listen ADDRESS:PORT (--token-file FILE | --no-auth) [OPTION]...\n"
	"Serve snipd's runs over HTTP. It finds snipd at $SNIP_SOCKET or /run/snipd/snipd.sock.\n"
	"\n"
	"  --listen ADDRESS:PORT   such as 127.0.0.1:8080 or [::]:8080; port 0 picks one\n"
	"  --token-file FILE       the tokens that admit a client, one a line\n"
	"  --no-auth               admit anyone who can reach the port\n"
	"  --max-body SIZE         the largest request (64M)\n"
	"  --queue-timeout TIME    how long a request may wait to be sent to snipd (no limit)\n"
	"  --stall-timeout TIME    how long snipd may be silent before all are turned down (90s)\n"
	"  --client-timeout TIME   for a client to send its headers, its body, or read (30s)\n"
	"  --stop-delay TIME       after SIGTERM, take requests for this long and answer them all\n"
	"  --help, --version\n";

struct settings {
	const char *address, *token_file;
	uint64_t stall_timeout_ms, stop_delay_ms;
	struct server_options server;
};

static uint64_t parse_timeout(const char *option, const char *text)
{
	uint64_t ms;

	if (parse_duration(text, &ms) < 0 || ms == 0 || ms > MAX_TIMEOUT_MS)
		errx(EXIT_USAGE, "--%s takes a time from 1ms to 24h, such as 10s", option);
	return ms;
}

static uint64_t parse_max_body(const char *text)
{
	uint64_t bytes;

	if (parse_size(text, &bytes) < 0 || bytes == 0 || bytes > CONNECTION_MAX_LINE)
		errx(EXIT_USAGE, "--max-body takes a size up to 64M, such as 8M");
	return bytes;
}

static struct settings parse_options(int argc, char **argv)
{
	static const struct option known[] = {
		{ "listen", required_argument, NULL, 'l' },
		{ "token-file", required_argument, NULL, 't' },
		{ "no-auth", no_argument, NULL, 'n' },
		{ "max-body", required_argument, NULL, 'b' },
		{ "queue-timeout", required_argument, NULL, 'q' },
		{ "stall-timeout", required_argument, NULL, 's' },
		{ "client-timeout", required_argument, NULL, 'c' },
		{ "stop-delay", required_argument, NULL, 'd' },
		{ "help", no_argument, NULL, 'h' },
		{ "version", no_argument, NULL, 'V' },
		{ 0 },
	};
	struct settings s = { .stall_timeout_ms = 90000,
			      .server = { .needs_token = true,
					  .max_body_bytes = CONNECTION_MAX_LINE,
					  .client_timeout_ms = 30000 } };

	for (int option; (option = getopt_long(argc, argv, "h", known, NULL)) != -1;) {
		if (option == 'l')
			s.address = optarg;
		else if (option == 't')
			s.token_file = optarg;
		else if (option == 'n')
			s.server.needs_token = false;
		else if (option == 'b')
			s.server.max_body_bytes = parse_max_body(optarg);
		else if (option == 'q')
			s.server.queue_timeout_ms = parse_timeout("queue-timeout", optarg);
		else if (option == 's')
			s.stall_timeout_ms = parse_timeout("stall-timeout", optarg);
		else if (option == 'c')
			s.server.client_timeout_ms = parse_timeout("client-timeout", optarg);
		else if (option == 'd')
			s.stop_delay_ms = parse_timeout("stop-delay", optarg);
		else if (option == 'h' || option == 'V')
			exit(fputs(option == 'h' ? usage : "snip-http " SNIP_VERSION "\n", stdout) <
			     0);
		else
			errx(EXIT_USAGE, "see 'snip-http --help'");
	}
	if (optind < argc)
		errx(EXIT_USAGE, "it takes only options: see 'snip-http --help'");
	if (!s.address)
		errx(EXIT_USAGE, "say where to listen, such as --listen 127.0.0.1:8080");
	if (s.server.needs_token != (s.token_file != NULL))
		errx(EXIT_USAGE, "give either --token-file FILE, or --no-auth to admit anyone");
	return s;
}

static struct addrinfo *resolve(const char *address)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM };
	const char *colon = strrchr(address, ':');
	struct addrinfo *found;
	uint64_t port;

	if (!colon || colon == address || parse_number(colon + 1, 1, &port) < 0 ||
	    port > UINT16_MAX)
		errx(EXIT_USAGE,
		     "--listen takes ADDRESS:PORT, such as 127.0.0.1:8080 or [::]:8080");

	bool bracketed = address[0] == '[' && colon[-1] == ']';
	const char *start = address + bracketed;
	auto_free char *host = must(strndup(start, (size_t)(colon - bracketed - start)));
	int r = getaddrinfo(host, colon + 1, &hints, &found);
	if (r != 0)
		errx(EXIT_FAILURE, "listen on %s: %s", address, gai_strerror(r));
	return found;
}

static int listen_on(const struct addrinfo *address)
{
	auto_close int fd =
		socket(address->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);

	TRY_SYS(fd);
	TRY_SYS(setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)));
	TRY_SYS(bind(fd, address->ai_addr, address->ai_addrlen));
	TRY_SYS(listen(fd, SERVER_MAX_CONNECTIONS));
	return take_fd(&fd);
}

/* With the port that was picked, if it was given as 0. */
static int announce(int listener, const char *address)
{
	struct sockaddr_storage bound;
	socklen_t size = sizeof(bound);
	char port[NI_MAXSERV];

	TRY_SYS(getsockname(listener, (struct sockaddr *)&bound, &size));
	if (getnameinfo((struct sockaddr *)&bound, size, NULL, 0, port, sizeof(port),
			NI_NUMERICSERV))
		return -EINVAL;
	warnx("listening on %.*s:%s", (int)(strrchr(address, ':') - address), address, port);
	sd_notify(false, "READY=1");
	return 0;
}

static int on_delay_over(UNUSED sd_event_source *source, UNUSED uint64_t now, UNUSED void *none)
{
	server_drain();
	return 0;
}

/* A balancer learns of the stop a little later than we do, and may be unable to try elsewhere. */
static int on_stop(sd_event_source *source, UNUSED const struct signalfd_siginfo *signal,
		   void *data)
{
	static bool signalled;
	uint64_t delay_us = ((const struct settings *)data)->stop_delay_ms * 1000;

	sd_notify(false, "STOPPING=1");
	server_send_clients_away();
	queue_fail_health_checks();
	if (!delay_us)
		queue_drain();
	if (!delay_us || signalled ||
	    sd_event_add_time_relative(sd_event_source_get_event(source), NULL, CLOCK_MONOTONIC,
				       delay_us, 0, on_delay_over, NULL) < 0)
		server_drain();
	signalled = true;
	return 0;
}

static int prepare_process(sd_event *loop, struct settings *settings)
{
	struct rlimit files;
	sigset_t stops;

	TRY_SYS(getrlimit(RLIMIT_NOFILE, &files));
	files.rlim_cur = files.rlim_max;
	TRY_SYS(setrlimit(RLIMIT_NOFILE, &files));
	(void)signal(SIGPIPE, SIG_IGN);
	sigemptyset(&stops);
	sigaddset(&stops, SIGTERM);
	sigaddset(&stops, SIGINT);
	TRY_SYS(sigprocmask(SIG_BLOCK, &stops, NULL));
	TRY(sd_event_add_signal(loop, NULL, SIGTERM, on_stop, settings));
	return sd_event_add_signal(loop, NULL, SIGINT, on_stop, settings);
}

static int serve(int listener, struct settings *settings)
{
	__attribute__((cleanup(sd_event_unrefp))) sd_event *loop = NULL;

	TRY(sd_event_new(&loop));
	TRY(prepare_process(loop, settings));
	TRY(queue_start(loop, settings->stall_timeout_ms));
	TRY(server_start(loop, listener, &settings->server));
	TRY(announce(listener, settings->address));
	while (!server_drained()) {
		TRY(sd_event_run(loop, server_wait_us()));
		server_run();
		queue_advance();
	}
	queue_free();
	server_free();
	return 0;
}

int main(int argc, char **argv)
{
	struct settings settings = parse_options(argc, argv);

	if (settings.token_file)
		tokens_load(settings.token_file);

	struct addrinfo *address = resolve(settings.address);
	int r = listen_on(address);
	freeaddrinfo(address);
	if (r >= 0)
		r = serve(r, &settings);
	if (r < 0)
		errx(EXIT_FAILURE, "listen on %s: %s", settings.address, strerror(-r));
	return EXIT_SUCCESS;
}
