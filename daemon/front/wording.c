#include "front/wording.h"

#include <inttypes.h>
#include <sys/wait.h>

#include "base/units.h"
#include "policy/spelling.h"

#define CEILING(what) what " is {2}, but tier '{3}' allows at most {4} ({5})"
#define LOST(why)                                                                                  \
	"session '{1}' is lost: " why ". The code did not run; the next call starts afresh"

/*
 * {N} is a detail, counted from 1. {N size}, {N time}, {N error} and {N status} spell a number out.
 * {N or WORDS} has WORDS in place of an empty one, and {N after WORDS} has them before any other.
 */
static const char *const sentences[CAUSE_TYPES] = {
	[CAUSE_NONE] = "",
	[CAUSE_STEP_FAILED] = "{1}: {2 error}",
	[CAUSE_SHORT_OF_RESOURCES] = "{1}: {2 error}",
	[CAUSE_RUNTIME_DIED] = "the {1} runtime ended with {2 status} before it was ready",
	[CAUSE_STOPPING] = "the daemon is stopping; connect again",
	[CAUSE_UNIDENTIFIED] = "the name of uid {1} cannot be looked up, and nor can the user "
			       "'{2}', whose rights policy narrows ({3}). An administrator can "
			       "mend the lookup, remove that section, or give it by number",
	[CAUSE_QUEUE_FULL] = "the queue is full, with {1} of your runs in it; try again",
	[CAUSE_ONLY_ROOT] =
		"only root may ask about other users; for yourself, leave out user and all",
	[CAUSE_NO_USER] = "there is no user '{1}'",
	[CAUSE_LOOKUP_STUCK] = "the name service is slow to say who '{1}' is; try again",

	[CAUSE_NO_LANGUAGE] = "there is no language '{1}'; the languages are: {2}",
	[CAUSE_NO_EXTENSION] = "no language has the extension '{1}'; the languages are: {2}",
	[CAUSE_LANGUAGE_DENIED] = "you may not use {1}; your languages are: {2}",
	[CAUSE_NOT_INSTALLED] = "{1} is not installed: there is no {2}{3 after . To install it: }",
	[CAUSE_UNKNOWN_TIER] = "there is no tier '{1}'",
	[CAUSE_NO_TIER] = "there is no tier '{2}'; for {1} you have: {3}",
	[CAUSE_TIER_NOT_OF_LANGUAGE] = "{1} has no tier '{2}'; you have: {3}",
	[CAUSE_TIER_DENIED] = "you may not use {1} in tier '{2}'; you have: {3}",
	[CAUSE_DEFAULT_TIER_DENIED] = "you may not use {1} in its default tier; ask for: {3}",
	[CAUSE_OVER_CEILING] = CEILING("{1}"),
	[CAUSE_TOO_MUCH_CODE] = CEILING("the code's size in bytes"),
	[CAUSE_TOO_MANY_FILES] = CEILING("the number of files"),
	[CAUSE_TOO_MANY_FILE_BYTES] = CEILING("the files' size in bytes"),
	[CAUSE_OVER_QUOTA] = "memory_mb is {1}, but your quota is {2} MiB ({3})",
	[CAUSE_OVER_MACHINE] = "memory_mb is {1}, but the memory for all runs is {2} MiB ({3})",
	[CAUSE_INPUT_IS_FOR_PURE] = "input is for the pure tier; in '{1}', use stdin",
	[CAUSE_PURE_TAKES_INPUT] =
		"tier '{1}' takes only input: no stdin, args, env, files or fetch",
	[CAUSE_NO_FORMAT] = "{1} has no format '{2}'; it has: {3 or none}",
	[CAUSE_FILE_DOES_NOT_FIT] = "'{1}' does not fit in the scratch space ({2})",
	[CAUSE_FILE_NOT_PLACED] = "files: cannot place '{1}': {2 error}",
	[CAUSE_NOT_ISOLATED] = "in tier '{1}' the workspace or database is writable, so one case "
			       "could leave something for another; use a read-only tier",
	[CAUSE_RUNTIME_CHANGED] = "the runtime of {1}, or its policy, has just changed; try again",
	[CAUSE_PREPARE_FAILED] = "preparing the files of {1} ended with {2 status}",

	[CAUSE_TWO_DATABASES] = "a run has one database",
	[CAUSE_NO_DATABASE] =
		"you have no database '{1}' (yours: {2 or none}); a file needs a /, as in ./{1}",
	[CAUSE_DATABASE_OF_OTHER] = "database '{1}' is {2}, not {3}",
	[CAUSE_TIER_HAS_NO_DATABASES] = "tier '{1}' has no databases",
	[CAUSE_DATABASE_MISSING] = "database {1}: {2 error}",
	[CAUSE_SOCKET_MISSING] = "database socket {1}: {2 error}; is its server running?",
	[CAUSE_NOT_A_SOCKET] = "database {1} is not a socket",
	[CAUSE_NOT_A_FILE] = "database {1} must be a regular file, with no link in its path",
	[CAUSE_DATABASE_NOT_ALONE] =
		"database {1} needs a directory of its own, as a run sees all of it",

	[CAUSE_DATABASE_HAS_NEIGHBOUR] =
		"database {1} needs a directory of its own, as a run sees all of it with its "
		"owner's rights, and '{2}' is there too. Move one of them",
	[CAUSE_TIER_HAS_NO_WORKSPACE] = "tier '{1}' has no {5 or workspace}",
	[CAUSE_WORKSPACE_NOT_PLAIN] = "{5 or workspace} must be an absolute path without ..",
	[CAUSE_NO_VIEW] =
		"a workspace is looked up as the process that connected sees it, and that one had "
		"exited, had changed its uid, or is outside snipd's pid namespace",
	[CAUSE_WORKSPACE_NEVER] =
		"{5 or workspace} {1}: {2} is a system directory, which it may not be, "
		"lie in or contain ({3})",
	[CAUSE_WORKSPACE_NEEDED] = "{5 or workspace} {1}: the sandbox needs that path",
	[CAUSE_WORKSPACE_NOT_WITHIN] =
		"{5 or workspace} {1}: policy allows only those within {2} ({3})",
	[CAUSE_WORKSPACE_DENIED] = "{5 or workspace} {1}: {2 error}",
	[CAUSE_WORKSPACE_MISSING] = "{5 or workspace} {1}: {2 error}",
	[CAUSE_WORKSPACE_NOT_OWNED] =
		"{5 or workspace} {1}: only its owner (uid {2}) or root may have it writable",
	[CAUSE_NEEDS_WORKSPACE] = "{1} needs a workspace",
	[CAUSE_PATCH_NEEDS_DRAFT] =
		"patch is for a tier with a draft, such as 'draft'; '{1}' has none",
	[CAUSE_TOO_MANY_MOUNTS] = "mounts has too many directories",
	[CAUSE_MOUNT_THROUGH_LINK] =
		"{1} is reached through a link in another shared directory; give its real path",
	[CAUSE_DRAFT_HAS_MOUNT] = "a draft of {1} could not show the other file system at {2}; "
				  "unmount that, or use a directory that does not hold it",
	[CAUSE_CANNOT_DRAFT] =
		"this kernel cannot make a draft of {1}: {2 error}. That needs Linux 5.19 or "
		"later, with overlayfs, on a local file system such as ext4, XFS or Btrfs",
	[CAUSE_CANNOT_IDMAP] =
		"the mount at {1} ({2}) cannot be idmapped: {3 error}. Use a directory that lies "
		"wholly on file systems that can, such as ext4, XFS or Btrfs",

	[CAUSE_BAD_SESSION_NAME] = "session must be a name of " SPELLING_OF_NAMES,
	[CAUSE_NO_SESSIONS] = "{1} has no sessions; leave session out",
	[CAUSE_NO_PURE_SESSIONS] = "{1} has no sessions in a pure tier; leave session out",
	[CAUSE_NEEDS_SESSION] = "{1} needs a session",
	[CAUSE_NO_ROLLBACK] = "a session of {1} cannot go back, so it has no checkpoints",
	[CAUSE_DRAFT_CANNOT_GO_BACK] = "a draft's files cannot go back; leave {1} out",
	[CAUSE_NO_BACKGROUND] = "tier '{1}' has no background sessions",
	[CAUSE_NO_CHECKPOINT] = "session '{1}' has no checkpoint '{2}'; it has: {3 or none}",
	[CAUSE_TOO_MANY_CHECKPOINTS] = "a session may have {1} checkpoints ({2}){3 after ; use one "
				       "of these names again: }",
	[CAUSE_SESSION_DIFFERS] = "session '{1}' was opened with {2} {3 or (none)}, not {4 or "
				  "(none)}; close it, or use another name",
	[CAUSE_LESS_MEMORY] =
		"session '{1}' has memory_mb {2}, which can only be raised; leave memory_mb out",
	[CAUSE_SESSION_OF_OTHER_VIEW] = "session '{1}' has a workspace from another mount "
					"namespace or root directory than yours",
	[CAUSE_TOO_MANY_SESSIONS] = "you may have {1} sessions ({2}); close one",
	[CAUSE_OVER_SESSION_MEMORY] = "your sessions may have {1 size} of memory in all ({2 or "
				      "your quota}); close one, or lower memory_mb",
	[CAUSE_SESSIONS_FULL] = "sessions hold all the memory that there is for them; try again",
	[CAUSE_SESSIONS_HOLD_QUOTA] =
		"your sessions leave {1 size} of your memory quota; close one",

	[CAUSE_TIMED_OUT] = "timed out after {2 time}",
	[CAUSE_OUT_OF_CPU] = "used up its CPU limit of {2 time}",
	[CAUSE_OUT_OF_MEMORY] = "ran out of memory at {2 size}",
	[CAUSE_CANCELLED] = "cancelled",
	[CAUSE_CANCELLED_BY_ROOT] = "cancelled by an administrator",
	[CAUSE_CANCELLED_BY_STOP] = "cancelled: the daemon is stopping",
	[CAUSE_OVERLOADED] = "the machine was too busy to give the run its {1 time}, and it was "
			     "stopped after {2 time}. That is no verdict on the program; try again",
	[CAUSE_MACHINE_OUT_OF_MEMORY] =
		"the machine ran out of memory and killed the run, which was within its own limit. "
		"That is no verdict on the program; try again",
	[CAUSE_LOST_TO_REPLACEMENT] =
		LOST("its workspace, or its database's directory, was removed or replaced"),
	[CAUSE_LOST_TO_RESTART] = LOST("the daemon was restarted"),
	[CAUSE_LOST_TO_STOP] = LOST("the daemon stopped"),
	[CAUSE_LOST_TO_LIFETIME] = LOST("it reached its session_lifetime"),
	[CAUSE_LOST_TO_IDLENESS] = LOST("it was unused for longer than session_idle"),
	[CAUSE_LOST_TO_RUNTIME] = LOST("its runtime ended"),
	[CAUSE_LOST_TO_CALL] = LOST("an earlier call ended it"),
	[CAUSE_LOST_TO_CLOSE] = LOST("it was closed"),
	[CAUSE_LOST_TO_ROOT] = LOST("an administrator closed it"),
	[CAUSE_LOST_TO_POLICY] = LOST("a new policy changed its rights"),
};

static uint64_t number_in(const char *detail)
{
	return strtoull(detail, NULL, 10);
}

static void put_detail(struct buffer *out, const char *detail, const char *how)
{
	int number = (int)number_in(detail);

	if (same(how, " size"))
		buffer_puts(out, size_text(number_in(detail)).text);
	else if (same(how, " time"))
		buffer_puts(out, duration_text(number_in(detail)).text);
	else if (same(how, " error"))
		buffer_puts(out, strerror(number));
	else if (same(how, " status") && WIFSIGNALED(number))
		buffer_printf(out, "signal %d", WTERMSIG(number));
	else if (same(how, " status"))
		buffer_printf(out, "exit code %d", WEXITSTATUS(number));
	else if (starts_with(how, " or ") && !*detail)
		buffer_puts(out, how + strlen(" or "));
	else if (starts_with(how, " after ") && *detail)
		buffer_printf(out, "%s%s", how + strlen(" after "), detail);
	else
		buffer_puts(out, detail);
}

static void put_sentence(struct buffer *out, const struct cause *cause)
{
	for (const char *at = sentences[cause->type]; *at; at++) {
		if (*at != '{') {
			buffer_add(out, at, 1);
			continue;
		}
		auto_free char *how = must(strndup(at + 2, strcspn(at + 2, "}")));
		put_detail(out, cause->details[at[1] - '1'], how);
		at += 2 + strlen(how);
	}
}

void wording_of_refusal(const struct cause *cause, struct refusal *why)
{
	auto_buffer struct buffer sentence = { 0 };

	put_sentence(&sentence, cause);
	refuse(why, cause_code(cause), "%s", sentence.data ?: "");
}

static void put_end(const struct verdict *verdict, struct buffer *out)
{
	const struct cause *cause = &verdict->cause;
	bool kept = verdict->session == SESSION_NEW || verdict->session == SESSION_KEPT;

	if (verdict->fault == FAULT_INTERNAL)
		buffer_puts(out, "snipd failed, and the code may have run in whole or in part: ");
	put_sentence(out, cause);
	if (cause->type < CAUSE_TIMED_OUT || cause->type > CAUSE_OUT_OF_MEMORY)
		return;
	buffer_puts(out, kept ? " and was interrupted" : " and was killed");
	if (cause->type == CAUSE_OUT_OF_CPU)
		return;

	uint64_t unit = number_in(cause->details[3]), most = number_in(cause->details[2]) / unit;
	if (number_in(cause->details[1]) / unit < most)
		buffer_printf(out, "; %s may be up to %" PRIu64, cause->details[0], most);
	else
		buffer_puts(out, "; that is the most that this tier allows");
}

void wording_of_verdict(const struct verdict *verdict, struct buffer *out)
{
	put_end(verdict, out);
	if (verdict->session == SESSION_ROLLED_BACK)
		buffer_printf(out, "%s. The session is as it was before this call",
			      verdict->cause.type ? "" : "the interpreter ended");
	if (verdict->session == SESSION_ROLLED_BACK && verdict->status == STATUS_MEMORY_LIMIT)
		buffer_puts(out, ". With recover, what a call frees or overwrites is held until it "
				 "ends, so free memory in a call of its own");
}
