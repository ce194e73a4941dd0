/* What some hosts do to a result on its way to the model. One that is not known gets it all. */
#pragma once

#include "base/json_read.h"

struct host {
	const char *name;
	bool text_only; /* given `structuredContent`, it would pass on nothing else */
	bool drops_failed_images;
	/* It cuts a text of more bytes or lines; that of a failed call at `failed_bytes`. */
	size_t bytes, failed_bytes, lines;
};

/* Takes note of a request's `clientInfo`, unless that is absent. */
void host_introduce(struct json client);
const struct host *host_in_use(void);
