/* Reads and compares the versions of a file. */
#include "runners/draft/draft.h"

static struct version *version_on(struct file *file, enum side side)
{
	return side == HOST ? &file->host : &file->draft;
}

void version_read(struct file *file, enum side side, struct buffer *content)
{
	struct version *version = version_on(file, side);

	if (!version->mode || (version->id.hex[0] && !content))
		return;
	int r = blob_read(roots[side].fd, file->path, &version->st, &version->id, content);

	/* A session's processes may be writing still. Only the host's file must be as judged. */
	if (r != -ESTALE || side == HOST)
		need(r, "read", file->path);
	if (content)
		version->id = blob_id_of(content);
}

bool version_is(struct file *file, enum side side, const struct version *other)
{
	struct version *version = version_on(file, side);

	if (version->mode != other->mode || !version->mode)
		return version->mode == other->mode;
	if (version->st.st_size != other->st.st_size)
		return false;
	if (version->st.st_ino == other->st.st_ino && version->st.st_dev == other->st.st_dev &&
	    ns_of(version->st.st_ctim) == ns_of(other->st.st_ctim)) {
		if (!version->id.hex[0])
			version->id = other->id;
		return true;
	}
	if (!other->id.hex[0])
		return false;
	version_read(file, side, NULL);
	return same(version->id.hex, other->id.hex);
}

bool version_sides_agree(struct file *file)
{
	if (file->draft.mode == file->host.mode && file->draft.st.st_size == file->host.st.st_size)
		version_read(file, HOST, NULL);
	return version_is(file, DRAFT, &file->host);
}
