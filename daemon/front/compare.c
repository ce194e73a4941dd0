#include "front/compare.h"

#include <ctype.h>
#include <math.h>

#include "base/json_write.h"

#define END (-1)

static bool is_blank(int c)
{
	return c == ' ' || c == '\t' || c == '\r';
}

static int expected_at(const struct matcher *m, size_t at)
{
	return at < m->size ? (unsigned char)m->expected[at] : END;
}

static void skip(struct matcher *m, bool (*wanted)(int c))
{
	while (wanted(expected_at(m, m->at)))
		m->at++;
}

static bool is_space(int c)
{
	return c != END && isspace(c);
}

static bool is_blank_or_line_end(int c)
{
	return is_blank(c) || c == '\n';
}

/* Each of these takes a byte or END, and is false once the output cannot match any more. */
static bool take_exact(struct matcher *m, int c)
{
	if (expected_at(m, m->at) != c)
		return false;
	m->at++;
	return true;
}

static bool take_in_line(struct matcher *m, int c)
{
	if (is_blank(c)) {
		m->strayed |= expected_at(m, m->at + m->ahead++) != c;
		return true;
	}
	size_t ahead = m->ahead;
	bool strayed = m->strayed;

	m->ahead = m->strayed = false;
	if (c == END || c == '\n') {
		skip(m, c == END ? is_blank_or_line_end : is_blank);
		return m->at >= m->size || take_exact(m, c);
	}
	m->at += strayed ? 0 : ahead;
	return !strayed && take_exact(m, c);
}

/* In decimal, and finite. */
static bool read_number(const char *text, size_t size, long double *number)
{
	char copy[LONGEST_NUMBER + 1] = "", *end;

	if (size == 0 || size > LONGEST_NUMBER)
		return false;
	memcpy(copy, text, size);
	*number = strtold(copy, &end);
	return strspn(copy, "0123456789+-.eE") == size && end == copy + size && isfinite(*number);
}

static bool is_near(const struct matcher *m, size_t size)
{
	const char *text = m->expected + m->at;
	long double got, wanted;

	if (!m->how->numeric || !read_number(m->token, m->ahead, &got) ||
	    !read_number(text, size, &wanted))
		return false;
	/* Past 64 bits, two that differ may be read as one. */
	if (m->how->tolerance == 0)
		return got == wanted && fabsl(got) < 0x1p63L;
	/* The slack is for a difference of exactly the tolerance, which binary may round up. */
	return fabsl(got - wanted) <= m->how->tolerance * MAX(fabsl(wanted), 1) * (1 + 1e-9L);
}

static bool take_in_token(struct matcher *m, int c)
{
	if (m->ahead == 0)
		skip(m, is_space);
	if (c != END && !is_space(c)) {
		if (m->ahead < LONGEST_NUMBER)
			m->token[m->ahead] = (char)c;
		m->strayed |= expected_at(m, m->at + m->ahead++) != c;
		return !m->strayed || (m->how->numeric && m->ahead <= LONGEST_NUMBER);
	}
	if (m->ahead) {
		size_t size = 0;

		while (m->at + size < m->size && !is_space(expected_at(m, m->at + size)))
			size++;
		if ((m->strayed || size != m->ahead) && !is_near(m, size))
			return false;
		m->at += size;
		m->ahead = m->strayed = false;
		skip(m, is_space);
	}
	return c != END || m->at == m->size;
}

static bool take(struct matcher *m, int c)
{
	static bool (*const takers[COMPARE_MODES])(struct matcher * m, int c) = {
		[COMPARE_LINES] = take_in_line,
		[COMPARE_EXACT] = take_exact,
		[COMPARE_TOKENS] = take_in_token,
	};

	if (takers[m->how->mode](m, c))
		return true;
	m->differs = true;
	for (uint64_t i = m->column - MIN(m->column, EXCERPT); i < m->column; i++)
		m->got[m->got_size++] = m->recent[i % EXCERPT];
	return false;
}

void matcher_add(struct matcher *m, const char *data, size_t size)
{
	for (const char *at = data; at < data + size && !m->excerpt_ended; at++) {
		if (m->differs || !take(m, (unsigned char)*at)) {
			m->excerpt_ended = *at == '\n' || m->got_size == sizeof(m->got);
			if (!m->excerpt_ended)
				m->got[m->got_size++] = *at;
		} else if (*at == '\n') {
			m->lines++;
			m->column = 0;
		} else {
			m->recent[m->column++ % EXCERPT] = *at;
		}
	}
}

bool matcher_finish(struct matcher *m)
{
	if (!m->differs && !take(m, END))
		m->output_ended = m->column == 0;
	return !m->differs;
}

static void add_excerpt(struct buffer *out, const char *key, const char *text, size_t size,
			bool none)
{
	json_add_raw(out, key, none ? "null" : "");
	if (!none)
		json_put_string(out, text, size);
}

void matcher_explain(const struct matcher *m, struct buffer *out)
{
	size_t at =
		MIN(m->at + (m->how->mode == COMPARE_TOKENS && m->ahead > EXCERPT ? m->ahead : 0),
		    m->size);
	size_t from = at, to = at;

	while (from > 0 && at - from < EXCERPT && m->expected[from - 1] != '\n')
		from--;
	while (to < m->size && to - from < sizeof(m->got) && m->expected[to] != '\n')
		to++;
	json_add_raw(out, "difference", "{");
	json_add_number(out, "line", m->lines + 1);
	add_excerpt(out, "expected", m->expected + from, to - from, from == m->size);
	add_excerpt(out, "got", m->got, m->got_size, m->output_ended);
	buffer_puts(out, "}");
}
