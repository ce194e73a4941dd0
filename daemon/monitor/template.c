#include "monitor/template.h"

#include <sys/socket.h>

#include "host/disposal.h"
#include "host/ids.h"
#include "host/spawn.h"
#include "policy/plan.h"

void template_give_up(struct template *template)
{
	if (template->state > TEMPLATE_READY)
		return;
	template->state = template->state == TEMPLATE_READY ? TEMPLATE_DIED : TEMPLATE_BROKEN;
	log_line("the %s template %s", template->profile->language->name,
		 template->state == TEMPLATE_DIED ? "died" : "did not start; runs start afresh");
}

static int on_news(sd_event_source *source UNUSED, int fd, uint32_t events UNUSED, void *context)
{
	struct template *template = context;
	char said;

	if (message_receive(fd, &said, 1, NULL, NULL, MSG_DONTWAIT) < 0)
		said = '\0';
	if (said == 'S')
		template->state = TEMPLATE_STALE;
	else if (said == 'R' && template->state == TEMPLATE_WARMING)
		template->state = TEMPLATE_READY;
	else
		template_give_up(template);
	if (template->state > TEMPLATE_READY)
		unwatch(&template->news);
	return 0;
}

static int spawn(struct template *template, const struct section *preload)
{
	auto_close int plan = plan_make(monitor.policy, template->profile, KEY_TEMPLATE, preload,
					monitor.lib_dir);
	int pair[2];

	TRY(plan);
	TRY(id_lease(&template->id));
	TRY_SYS(socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair));
	auto_close int theirs = pair[1];
	template->socket = pair[0];
	int pidfd = spawn_template(plan, template->id, theirs);
	TRY(pidfd);
	template->pidfd = pidfd;
	return 0;
}

struct template *template_start(const struct profile *profile, const struct section *preload)
{
	struct template *template = must(malloc(sizeof(*template)));

	*template = (struct template){ profile, NO_ID, -1, -1, .started_us = now_us() };
	if (spawn(template, preload) < 0)
		template->state = TEMPLATE_BROKEN;
	else
		watch_fd(&template->news, template->socket, on_news, template);
	return template;
}

bool template_is_spent(const struct template *template)
{
	const struct value *values = template->profile->values;

	return template->state == TEMPLATE_DIED ||
	       template->forks >= values[KEY_TEMPLATE_RUNS].number ||
	       now_us() - template->started_us >= values[KEY_TEMPLATE_LIFETIME].number * 1000;
}

void template_free(struct template *template)
{
	if (!template)
		return;
	unwatch(&template->news);
	close_fd(&template->socket);
	dispose_of(template->pidfd, template->profile->values[KEY_START_TIMEOUT].number * 1000,
		   template->id, NO_ID, NO_ID);
	free(template);
}
