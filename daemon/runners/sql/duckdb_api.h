/* The part of DuckDB's C API that is used. It is loaded at run time, so building needs no DuckDB.
 */
#pragma once

#include "base/util.h"

struct duck_result {
	void *opaque[6];
};

/* A value of a VARCHAR or BLOB vector. */
union duck_string {
	struct {
		uint32_t size;
		char inlined[12];
	};
	struct {
		uint64_t size_and_prefix;
		const char *pointer;
	};
};

enum {
	DUCK_BOOLEAN = 1, /* then the integers and FLOAT, up to: */
	DUCK_DOUBLE = 11,
	DUCK_HUGEINT = 16,
	DUCK_VARCHAR = 17,
	DUCK_BLOB = 18,
	DUCK_DECIMAL = 19,
	DUCK_UHUGEINT = 32,
	DUCK_BIGNUM = 35,
};
enum {
	DUCK_STATEMENT_EXPLAIN = 4,
	DUCK_STATEMENT_SET = 20
};
enum {
	DUCK_RETURNS_ROWS = 3
};

/* Each is duckdb_NAME in the library. An int that is no enum is 0 for success. */
#define DUCK_FUNCTIONS(F)                                                                          \
	F(int, create_config, void **config)                                                       \
	F(int, set_config, void *config, const char *name, const char *value)                      \
	F(void, destroy_config, void **config)                                                     \
	F(int, open_ext, const char *path, void **database, void *config, char **error)            \
	F(void, close, void **database)                                                            \
	F(int, connect, void *database, void **connection)                                         \
	F(void, disconnect, void **connection)                                                     \
	F(void, interrupt, void *connection)                                                       \
	F(int, query, void *connection, const char *sql, struct duck_result *result)               \
	F(uint64_t, extract_statements, void *connection, const char *sql, void **statements)      \
	F(const char *, extract_statements_error, void *statements)                                \
	F(void, destroy_extracted, void **statements)                                              \
	F(int, prepare_extracted_statement, void *connection, void *statements, uint64_t index,    \
	  void **prepared)                                                                         \
	F(const char *, prepare_error, void *prepared)                                             \
	F(void, destroy_prepare, void **prepared)                                                  \
	F(int, execute_prepared_streaming, void *prepared, struct duck_result *result)             \
	F(const char *, result_error, struct duck_result *result)                                  \
	F(int, result_return_type, struct duck_result result)                                      \
	F(int, result_statement_type, struct duck_result result)                                   \
	F(void, destroy_result, struct duck_result *result)                                        \
	F(uint64_t, column_count, struct duck_result *result)                                      \
	F(const char *, column_name, struct duck_result *result, uint64_t column)                  \
	F(int, column_type, struct duck_result *result, uint64_t column)                           \
	F(void *, fetch_chunk, struct duck_result result)                                          \
	F(void, destroy_data_chunk, void **chunk)                                                  \
	F(uint64_t, data_chunk_get_column_count, void *chunk)                                      \
	F(uint64_t, data_chunk_get_size, void *chunk)                                              \
	F(void, data_chunk_set_size, void *chunk, uint64_t size)                                   \
	F(void *, data_chunk_get_vector, void *chunk, uint64_t column)                             \
	F(void *, vector_get_column_type, void *vector)                                            \
	F(void, destroy_logical_type, void **type)                                                 \
	F(void *, vector_get_data, void *vector)                                                   \
	F(uint64_t *, vector_get_validity, void *vector)                                           \
	F(bool, validity_row_is_valid, uint64_t *validity, uint64_t row)                           \
	F(void, vector_reference_vector, void *to, void *from)                                     \
	F(void *, create_table_function, void)                                                     \
	F(void, table_function_set_name, void *function, const char *name)                         \
	F(void, table_function_set_bind, void *function, void (*bind)(void *info))                 \
	F(void, table_function_set_init, void *function, void (*init)(void *info))                 \
	F(void, table_function_set_function, void *function,                                       \
	  void (*scan)(void *info, void *chunk))                                                   \
	F(int, register_table_function, void *connection, void *function)                          \
	F(void, bind_add_result_column, void *info, const char *name, void *type)

#define DUCK_MEMBER(returns, name, ...) returns (*(name))(__VA_ARGS__);
extern struct duck {
	DUCK_FUNCTIONS(DUCK_MEMBER)
} duck;

/* Fills `duck`. Returns NULL, or what is wrong. */
const char *duck_load(const char *library);
