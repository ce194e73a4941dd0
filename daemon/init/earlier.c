/* What a session prints while no caller reads: the end of it is kept for the next call. */
#include "init/init.h"

#include <fcntl.h>
#include <sys/ioctl.h>

#include "base/rows.h"

#define KEPT (64 * KIB)

static struct {
	struct buffer tail;
	uint64_t total;
} streams[2];

int earlier_read(size_t stream, int fd)
{
	struct buffer *tail = &streams[stream].tail;
	int n = buffer_read(tail, fd, KEPT);

	streams[stream].total += (uint64_t)MAX(n, 0);
	buffer_consume(tail, tail->size - MIN(tail->size, KEPT));
	return n;
}

int earlier_send(int to, const int drains[2])
{
	auto_buffer struct buffer frames = { 0 };

	for (size_t i = 0; i < COUNT(streams); i++) {
		struct buffer *tail = &streams[i].tail;
		int left = 0;

		/* No more than is there now, as the writer may never stop. */
		if (fcntl(drains[i], F_SETFL, O_NONBLOCK) == 0 &&
		    ioctl(drains[i], FIONREAD, &left) == 0)
			for (int n; left > 0 && (n = earlier_read(i, drains[i])) > 0;)
				left -= n;

		const char *name = DECIMAL(streams[i].total);
		struct frame frame = { FRAME_EARLIER, (uint32_t)strlen(name), tail->size };
		buffer_add(&frames, &frame, sizeof(frame));
		buffer_puts(&frames, name);
		buffer_add(&frames, tail->data, frame.size);
		buffer_free(tail);
		streams[i].total = 0;
	}
	return write_all(to, frames.data, frames.size);
}
