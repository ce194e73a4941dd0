/* The connections that have changed since they were last settled. */
#include "front/front.h"

static TAILQ_HEAD(, connection) queue = TAILQ_HEAD_INITIALIZER(queue);

void stirred_set(struct connection *connection, bool stirred)
{
	SET_LISTED(&queue, connection, stirred_link, stirred);
}

struct connection *stirred_first(void)
{
	return TAILQ_FIRST(&queue);
}
