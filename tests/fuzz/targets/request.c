/* A caller's lines. Every reply is a line of JSON, and the monitor is asked only what it takes. */
#include "../front.h"

int LLVMFuzzerTestOneInput(const char *data, size_t size)
{
	auto_close int replies = file_of("", 0);
	struct connection *connection = front_connect(data, size, replies);
	size_t runs = 0;

	FOR_EACH_SAFE(call, &connection->calls, link) {
		const struct ask *ask = &call->request.ask;
		struct terms terms = { .code_file = "main.x",
				       .wall = ask->has_input,
				       .session = *ask->session };

		if (ask->type != ASK_EXEC)
			continue;
		FORMAT(terms.workspace, "%s", ask->workspace);
		FORMAT(terms.cwd, "%s", ask->cwd);
		FORMAT(terms.mounts, "%s", ask->mounts);
		FORMAT(terms.database_path, "%s", ask->database_path);
		front_run(call, &terms, "", 0);
		runs++;
	}
	front_disconnect(connection);
	assert(count_replies(replies) >= runs);
	return 0;
}
