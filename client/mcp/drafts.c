#include "mcp/drafts.h"

#include <sys/queue.h>

#include "base/json_write.h"
#include "lib/apply.h"
#include "lib/rescue.h"
#include "lib/screen.h"
#include "mcp/present.h"

#define LIST_BYTES (4 * KIB)
#define LOST_FILE "lost.patch"

struct draft {
	TAILQ_ENTRY(draft) link;
	struct label name, language;
	unsigned calls;        /* in flight */
	struct buffer changes; /* the latest that are known, as JSON */
	struct buffer patch;   /* the latest that could be made */
	struct label error;    /* why that is not of the latest call */
	char *rescued;         /* the file that has `patch`, once its session is lost */
	struct buffer news;    /* what the model has yet to hear */
};

static TAILQ_HEAD(, draft) drafts = TAILQ_HEAD_INITIALIZER(drafts);

struct draft *drafts_find(const char *name)
{
	FOR_EACH_SAFE(draft, &drafts, link)
		if (same(draft->name.text, name))
			return draft;

	struct draft *draft = must(calloc(1, sizeof(*draft)));
	FORMAT(draft->name.text, "%s", name);
	TAILQ_INSERT_TAIL(&drafts, draft, link);
	return draft;
}

static void discard(struct draft *draft)
{
	buffer_free(&draft->changes);
	buffer_free(&draft->patch);
	free(draft->rescued);
	draft->rescued = NULL;
	*draft->error.text = '\0';
}

void draft_close(struct draft *draft)
{
	discard(draft);
	*draft->language.text = '\0';
}

const char *draft_language(const struct draft *draft)
{
	return *draft->language.text ? draft->language.text : NULL;
}

bool draft_has_changes(const struct draft *draft)
{
	return draft->changes.size > strlen("[]");
}

static void take_changes(struct draft *draft, struct json reply)
{
	struct json changes = json_get(reply, "changes"), patch = json_get(reply, "patch");

	draft->error = reply_label(reply, "patch_error");
	if (changes.text) {
		buffer_free(&draft->changes);
		buffer_add(&draft->changes, changes.text, changes.size);
	}
	if (patch.text) {
		buffer_free(&draft->patch);
		json_string(patch, &draft->patch);
	}
}

static void rescue(struct draft *draft)
{
	if (draft->patch.size && !draft->rescued)
		draft->rescued = rescue_patch(&draft->patch);
}

static void start_afresh(struct draft *draft)
{
	rescue(draft);
	if (draft_has_changes(draft) || draft->patch.size)
		buffer_printf(
			&draft->news,
			"This is a new draft: it began WITHOUT the earlier one's changes. The "
			"user has their last patch in %s.\n",
			draft->rescued ?: "no file");
	discard(draft);
}

static void lose(struct draft *draft, struct json reply)
{
	bool whole = json_get(reply, "patch").text;

	if (whole) {
		take_changes(draft, reply);
	} else if (*draft->error.text) {
		/* The list is newer than the patch. */
		buffer_free(&draft->changes);
		*draft->error.text = '\0';
	}
	rescue(draft);
	*draft->language.text = '\0';
	buffer_printf(&draft->news, "The draft is lost%s.",
		      whole ? "" : ", with anything that this call changed");
	if (draft->patch.size)
		buffer_puts(&draft->news,
			    " Its last patch is kept. Call apply_changes now, or go on from it by "
			    "starting your next call with: git apply \"$SNIP_FILES/" LOST_FILE
			    "\", run in $SNIP_WORKSPACE.");
	buffer_puts(&draft->news, "\n");
}

void draft_begin(struct draft *draft)
{
	draft->calls++;
}

void draft_end(struct draft *draft, struct json reply)
{
	struct json state = json_get(reply, "session_state");

	draft->calls--;
	if (json_equals(state, "new"))
		start_afresh(draft);
	if (json_equals(state, "lost")) {
		lose(draft, reply);
	} else if (state.text) {
		draft->language = reply_label(reply, "language");
		take_changes(draft, reply);
	}
}

void draft_add_fields(struct order *order, const struct draft *draft)
{
	json_add_bool(&order->request, "patch", true);
	if (draft_language(draft) || !draft->patch.size)
		return;
	json_key(&order->files, LOST_FILE);
	json_put_base64(&order->files, draft->patch.data, draft->patch.size);
}

/* Lists as many as fit, and says how many more there are. */
static void list_changes(struct json changes, struct buffer *text, struct buffer *structure)
{
	auto_buffer struct buffer kept = { 0 };
	size_t more = 0;

	FOR_EACH_ITEM(item, changes) {
		if (kept.size > LIST_BYTES) {
			more++;
			continue;
		}
		json_key(&kept, NULL);
		buffer_add(&kept, item.text, item.size);
		screen_quote(text, reply_label(item, "change").text);
		buffer_puts(text, " ");
		screen_quote(text, reply_label(item, "path").text);
		buffer_puts(text, "\n");
	}
	json_key(structure, "changes");
	buffer_printf(structure, "[%s]", kept.data ?: "");
	if (!more)
		return;
	buffer_printf(text, "and %zu more\n", more);
	json_add_number(structure, "more_changes", more);
}

static void mention_others(const struct draft *draft, struct buffer *text)
{
	FOR_EACH_SAFE(other, &drafts, link)
		if (other != draft && draft_has_changes(other))
			buffer_printf(text,
				      "The session '%s' is a separate draft, with changes that are "
				      "not applied and not seen here.\n",
				      other->name.text);
}

static struct json changes_of(const struct draft *draft)
{
	return (struct json){ draft->changes.data, draft->changes.size };
}

void draft_describe(struct draft *draft, struct buffer *text, struct buffer *structure)
{
	auto_buffer struct buffer remarks = { 0 };

	buffer_puts(text, draft_has_changes(draft) ? "Changed so far, and not applied:\n"
			  : *draft->error.text     ? ""
						   : "No file is changed.\n");
	list_changes(changes_of(draft), text, structure);
	buffer_add(&remarks, draft->news.data, draft->news.size);
	buffer_free(&draft->news);
	if (*draft->error.text)
		buffer_printf(&remarks, "The changes cannot be applied: %s\n", draft->error.text);
	mention_others(draft, &remarks);
	buffer_add(text, remarks.data, remarks.size);
	if (remarks.size)
		json_add_text(structure, "draft", remarks.data);
}

static bool names(struct json files, const char *path)
{
	FOR_EACH_ITEM(file, files)
		if (json_equals(file, path))
			return true;
	return false;
}

static int check_files(const struct patch *patch, struct json files, struct buffer *why)
{
	size_t count = 0;

	if (json_type(files) != JSON_NULL && json_type(files) != JSON_ARRAY) {
		buffer_puts(why, "`files` must be an array of paths");
		return -EINVAL;
	}
	FOR_EACH_ITEM(file, files)
		count++;
	for (size_t i = 0; count && i < patch->count; i++) {
		if (names(files, patch->changes[i].path))
			continue;
		buffer_printf(why,
			      "%s would change too, and is not in `files`: list it, or undo that",
			      patch->changes[i].path);
		return -EINVAL;
	}
	return 0;
}

int draft_apply(struct draft *draft, const char *workspace, struct json files, struct order *order)
{
	auto_buffer struct buffer text = { 0 }, structure = { 0 }, applied = { 0 };
	struct buffer *why = &order->why_not;
	auto_patch struct patch patch = { 0 };

	buffer_puts(why, "nothing was applied: ");
	if (draft->calls || *draft->error.text) {
		buffer_puts(why, draft->calls ? "a call is still running in the draft"
					      : draft->error.text);
		return -EINVAL;
	}
	if (patch_parse(draft->patch.data ?: "", draft->patch.size, &patch, why) < 0 ||
	    check_files(&patch, files, why) < 0 ||
	    (patch.count && patch_apply(&patch, workspace, why) < 0))
		return -EINVAL;

	/* The run could have written the result's list, so this one is from the patch. */
	buffer_puts(&applied, "[");
	for (size_t i = 0; i < patch.count; i++) {
		json_add_raw(&applied, NULL, "{");
		json_add_text(&applied, "path", patch.changes[i].path);
		json_add_text(&applied, "change", patch.changes[i].change);
		buffer_puts(&applied, "}");
	}
	buffer_puts(&applied, "]");
	buffer_printf(&text,
		      patch.count ? "Applied to %s:\n" : "There is nothing to apply to %s.\n",
		      workspace);
	list_changes((struct json){ applied.data, applied.size }, &text, &structure);
	mention_others(draft, &text);
	present_text(&order->answer, &text, &structure);
	if (draft->rescued)
		unlink(draft->rescued);
	discard(draft);
	return 0;
}

void drafts_free(void)
{
	FOR_EACH_SAFE(draft, &drafts, link) {
		rescue(draft);
		if (draft->patch.size)
			note("changes that were not applied are in %s",
			     draft->rescued ?: "no file");
		discard(draft);
		buffer_free(&draft->news);
		TAILQ_REMOVE(&drafts, draft, link);
		free(draft);
	}
}
