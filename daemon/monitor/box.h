/* The monitor's hold on one single-use sandbox, from its builder to its disposal. */
#pragma once

#include "base/message.h"
#include "monitor/monitor.h"
#include "monitor/template.h"
#include "wire/init.h"

struct box;

/*
 * Hears each note from the builder and init. A sandbox that vanished, sent nonsense or missed its
 * deadline gives NOTE_FAILED.
 */
typedef void box_listener(struct box *box, const struct note *note);

struct box {
	TAILQ_ENTRY(box) link;
	struct policy *policy;
	const struct profile *profile;
	id_t run_id, init_id, owner_id;
	int socket, builder_pidfd, init_pidfd, memory_event_fd;
	int proxy_listener; /* -1 without a network */
	struct fds stdio;   /* the front's ends */
	sd_event_source *notes, *deadline;
	box_listener *listener;
	void *holder;
};

/* `template` may be NULL. */
int box_build(const struct profile *profile, bool session, struct template *template,
	      box_listener *listener, void *holder, struct box **built);

/* The sandbox fails unless this is called again within the profile's start_timeout. */
void box_expect(struct box *box, bool expected);

/* Says why, for a note of failure. */
void box_explain(const struct box *box, const struct note *note, struct refusal *why);

void box_free(struct box *box);

/* Makes three pipes that the run's user can reopen. Adds the run's ends, and the front's. */
int box_make_pipes(const struct box *box, struct fds *inside, struct fds *outside);
