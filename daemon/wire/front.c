#include "wire/front.h"

#include "base/json_write.h"

const char *const status_names[STATUSES] = {
	"ok", "error", "signal", "timeout", "cpu_limit", "memory_limit", "cancelled",
};

const char *const fault_names[] = { "", "internal", "overload", "checker" };
const char *const session_states[] = { "", "new", "kept", "lost", "rolled_back" };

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
