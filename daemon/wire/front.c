#include "wire/front.h"

#include <stdarg.h>

#include "base/json_write.h"

const char *const refusal_names[REFUSAL_CODES] = {
	"bad_request", "too_large", "unknown_language", "unavailable",
	"forbidden",   "busy",      "internal",
};

const char *const status_names[STATUSES] = {
	"ok", "error", "signal", "timeout", "cpu_limit", "memory_limit", "cancelled",
};

const char *const session_states[] = { "", "new", "kept", "lost" };

void refusal_set(struct refusal *refusal, enum refusal_code code, const char *pattern, ...)
{
	va_list args;

	refusal->code = code;
	va_start(args, pattern);
	(void)vsnprintf(refusal->message, sizeof(refusal->message), pattern, args);
	va_end(args);
	printable(refusal->message);
}

bool ask_is_well_formed(const struct ask *ask)
{
#define TERMINATED(field) memchr(ask->field, '\0', sizeof(ask->field))
	return TERMINATED(language) && TERMINATED(tier) && TERMINATED(database) &&
	       TERMINATED(format) && TERMINATED(workspace) && TERMINATED(imports) &&
	       TERMINATED(session) && TERMINATED(database_path) && ask->type <= ASK_CLOSED &&
	       (ask->type != ASK_REFUSED || ask->detail < REFUSAL_CODES);
}

void json_add_denials(struct buffer *out, const struct verdict *verdict)
{
	if (verdict->denial_count == 0)
		return;
	json_add_raw(out, "denials", "[");
	for (size_t i = 0; i < verdict->denial_count; i++) {
		json_add_raw(out, NULL, "{");
		json_add_text(out, "kind", verdict->denials[i].kind);
		json_add_text(out, "what", verdict->denials[i].what);
		json_add_text(out, "rule", verdict->denials[i].rule);
		buffer_puts(out, "}");
	}
	buffer_puts(out, "]");
}
