/* Callers: for each uid, its front and its connections. Rights belong to a connection. */
#pragma once

#include "monitor/queue.h"

/* Why a connection gets no front. With none to word it, this is all that root says to a caller. */
struct rebuff {
	enum refusal_code code;
	char *message;
};

/* Takes over the message, and gives -EPERM. */
static inline int rebuff(struct rebuff *why, enum refusal_code code, char *message)
{
	*why = (struct rebuff){ code, message };
	return -EPERM;
}

void callers_open(void);

/* Hands a new connection to its caller's front. On success, takes over the socket and the peer. */
int caller_connect(int *socket, struct peer *peer, struct rebuff *why);

/* While draining: lets go of those who wait for nothing. True once there are none left. */
bool callers_dismiss(void);

/* When a drain's time is up: refuses what is queued, and cancels what runs. */
void callers_cut_short(void);
