#include "base/blob.h"

#include <fcntl.h>
#include <sha1.h>

unsigned blob_mode(const struct stat *st)
{
	if (S_ISREG(st->st_mode))
		return st->st_mode & S_IXUSR ? BLOB_PROGRAM : BLOB_FILE;
	return S_ISLNK(st->st_mode) ? BLOB_LINK : 0;
}

static void begin(SHA1_CTX *hash, size_t size)
{
	char header[32];

	FORMAT(header, "blob %zu", size);
	SHA1Init(hash);
	SHA1Update(hash, (const uint8_t *)header, strlen(header) + 1);
}

struct blob_id blob_id_of(const struct buffer *content)
{
	struct blob_id id;
	SHA1_CTX hash;

	begin(&hash, content->size);
	if (content->size)
		SHA1Update(&hash, (const uint8_t *)content->data, content->size);
	SHA1End(&hash, id.hex);
	return id;
}

int blob_read(int dir_fd, const char *name, const struct stat *st, struct blob_id *id,
	      struct buffer *content)
{
	bool link = S_ISLNK(st->st_mode);
	auto_close int fd = openat(
		dir_fd, name, (link ? O_PATH : O_RDONLY | O_NONBLOCK) | O_NOFOLLOW | O_CLOEXEC);
	size_t left = (size_t)st->st_size;
	char piece[64 * KIB];
	struct stat now;
	SHA1_CTX hash;

	TRY_SYS(fd);
	begin(&hash, left);
	for (ssize_t n = 1; left && n; left -= (size_t)n) {
		size_t most = MIN(left, sizeof(piece));

		n = link ? readlinkat(fd, "", piece, most) : read(fd, piece, most);
		TRY_SYS(n);
		SHA1Update(&hash, (const uint8_t *)piece, (size_t)n);
		if (content)
			buffer_add(content, piece, (size_t)n);
	}
	SHA1End(&hash, id->hex);
	TRY_SYS(fstat(fd, &now));
	return left || now.st_ino != st->st_ino || now.st_size != st->st_size ||
			       memcmp(&now.st_ctim, &st->st_ctim, sizeof(now.st_ctim))
		       ? -ESTALE
		       : 0;
}
