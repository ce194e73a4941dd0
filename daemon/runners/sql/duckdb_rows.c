/*
 * DuckDB's C API cannot turn a vector of any type into text, but its SQL can. So each chunk of a
 * result is lent, without copying, to a table function, and a second connection selects its
 * columns from there as VARCHAR. Every type, however nested or new, reads as DuckDB prints it.
 */
#include "runners/sql/duckdb_rows.h"

#include "runners/sql/script.h"

static void *converter;
static void *lent; /* the chunk that snip_chunk() has yet to return */

struct duck_result duck_run(void *connection, const char *sql)
{
	struct duck_result result;

	if (duck.query(connection, sql, &result))
		script_fail("%s", duck.result_error(&result));
	return result;
}

static void bind_chunk(void *info)
{
	char name[32];

	for (size_t i = 0; lent && i < duck.data_chunk_get_column_count(lent); i++) {
		void *type = duck.vector_get_column_type(duck.data_chunk_get_vector(lent, i));

		duck.bind_add_result_column(info, FORMAT(name, "c%zu", i), type);
		duck.destroy_logical_type(&type);
	}
}

static void start_scan(void *info UNUSED)
{
}

static void scan_chunk(void *info UNUSED, void *output)
{
	for (size_t i = 0; lent && i < duck.data_chunk_get_column_count(lent); i++)
		duck.vector_reference_vector(duck.data_chunk_get_vector(output, i),
					     duck.data_chunk_get_vector(lent, i));
	duck.data_chunk_set_size(output, lent ? duck.data_chunk_get_size(lent) : 0);
	lent = NULL;
}

void duck_rows_open(void *database)
{
	void *function = duck.create_table_function();

	duck.table_function_set_name(function, "snip_chunk");
	duck.table_function_set_bind(function, bind_chunk);
	duck.table_function_set_init(function, start_scan);
	duck.table_function_set_function(function, scan_chunk);
	if (duck.connect(database, &converter) || duck.register_table_function(converter, function))
		script_fail("DuckDB refused a second connection");
}

void duck_rows_close(void)
{
	duck.disconnect(&converter);
}

/* A new chunk, with the same values as text. */
static void *to_text(void *chunk)
{
	lent = chunk;
	struct duck_result result =
		duck_run(converter, "SELECT COLUMNS(*)::VARCHAR FROM system.main.snip_chunk()");
	void *text = duck.fetch_chunk(result);

	duck.destroy_result(&result);
	if (!text || duck.data_chunk_get_size(text) != duck.data_chunk_get_size(chunk))
		script_fail("DuckDB could not turn the result into text");
	return text;
}

/* The column is a VARCHAR or a BLOB. */
static struct cell read_cell(void *chunk, size_t column, size_t row, enum cell_kind kind)
{
	void *vector = duck.data_chunk_get_vector(chunk, column);
	const union duck_string *value = (union duck_string *)duck.vector_get_data(vector) + row;

	if (!duck.validity_row_is_valid(duck.vector_get_validity(vector), row))
		return (struct cell){ .kind = CELL_NULL };
	bool inlined = value->size <= sizeof(value->inlined);
	return (struct cell){ kind, inlined ? value->inlined : value->pointer, value->size };
}

void duck_rows_follow(void *connection)
{
	struct duck_result result = duck_run(connection, "SELECT current_setting('TimeZone')");
	void *chunk = duck.fetch_chunk(result);
	struct cell zone = read_cell(chunk, 0, 0, CELL_TEXT);
	auto_free char *sql = format("SET TimeZone = '%.*s'", (int)zone.size, zone.data);

	duck.destroy_data_chunk(&chunk);
	duck.destroy_result(&result);
	/* Refused if the snippet has locked the configuration, and then the zone has not changed.
	 */
	duck.query(converter, sql, &result);
	duck.destroy_result(&result);
}

void duck_rows_warm(void *connection)
{
	struct duck_result result =
		duck_run(connection,
			 "SELECT a, sum(b) FROM (VALUES ('x', 1.5)) t(a, b) GROUP BY a ORDER BY 2");
	void *chunk = duck.fetch_chunk(result), *text = to_text(chunk);

	duck.destroy_data_chunk(&text);
	duck.destroy_data_chunk(&chunk);
	duck.destroy_result(&result);
}

static enum cell_kind kind_of(int type, bool as_json)
{
	if ((type >= DUCK_BOOLEAN && type <= DUCK_DOUBLE) || type == DUCK_HUGEINT ||
	    type == DUCK_UHUGEINT || type == DUCK_DECIMAL || type == DUCK_BIGNUM)
		return CELL_LITERAL;
	return type == DUCK_BLOB && as_json ? CELL_BLOB : CELL_TEXT;
}

/* A plan is a drawing, which no format should quote. */
static void print_plan(struct duck_result *result)
{
	for (void *chunk; (chunk = duck.fetch_chunk(*result)); duck.destroy_data_chunk(&chunk))
		for (size_t row = 0; row < duck.data_chunk_get_size(chunk); row++) {
			struct cell plan = read_cell(chunk, 1, row, CELL_TEXT);

			(void)fwrite(plan.data, 1, plan.size, stdout);
		}
}

void duck_rows_print(struct duck_result *result, bool as_json)
{
	if (!as_json && duck.result_statement_type(*result) == DUCK_STATEMENT_EXPLAIN) {
		print_plan(result);
		return;
	}
	size_t columns = duck.column_count(result);
	void *chunk = duck.fetch_chunk(*result);
	if (duck.result_error(result))
		return;
	auto_free enum cell_kind *kinds = must(calloc(columns, sizeof(*kinds)));
	struct cell *cells = result_begin(columns);

	for (size_t i = 0; i < columns; i++) {
		cells[i] = cell_of(CELL_TEXT, duck.column_name(result, i));
		kinds[i] = kind_of(duck.column_type(result, i), as_json);
	}
	result_add();
	for (; chunk; chunk = duck.fetch_chunk(*result)) {
		void *text = to_text(chunk);

		for (size_t row = 0, rows = duck.data_chunk_get_size(chunk); row < rows; row++) {
			for (size_t i = 0; i < columns; i++)
				cells[i] = read_cell(kinds[i] == CELL_BLOB ? chunk : text, i, row,
						     kinds[i]);
			result_add();
		}
		duck.destroy_data_chunk(&text);
		duck.destroy_data_chunk(&chunk);
	}
	result_end();
}
