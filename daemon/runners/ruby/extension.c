/*
 * snip_template.so: lets Ruby call what template.h declares. The few parts of Ruby's interface that
 * it uses are the same in every version, and declaring them here spares the build its headers.
 */
#include "base/util.h"
#include "runners/template/template.h"

typedef uintptr_t ruby_value;

#define RUBY_FALSE 0
#define FROM_INTEGER(value) ((value) >> 1)

ruby_value rb_define_module(const char *name);
void rb_define_singleton_method(ruby_value object, const char *name, void *function, int arity);
char *rb_string_value_cstr(ruby_value *string);
int rb_reserved_fd_p(int fd);

void Init_snip_template(void);

static ruby_value depend_on(ruby_value self, ruby_value path, ruby_value kind)
{
	snip_template_depend_on(rb_string_value_cstr(&path), FROM_INTEGER(kind));
	return self;
}

static ruby_value note_all_read(ruby_value self)
{
	snip_template_note_read(NULL);
	return self;
}

static ruby_value serve_in_fork(ruby_value self)
{
	snip_template_serve_in_fork(rb_reserved_fd_p);
	return self;
}

static ruby_value needs_restart(ruby_value self, ruby_value assignment)
{
	return snip_template_needs_restart(rb_string_value_cstr(&assignment)) ? self : RUBY_FALSE;
}

void Init_snip_template(void)
{
	ruby_value module = rb_define_module("SnipTemplate");

	rb_define_singleton_method(module, "depend_on", depend_on, 2);
	rb_define_singleton_method(module, "note_all_read", note_all_read, 0);
	rb_define_singleton_method(module, "serve_in_fork", serve_in_fork, 0);
	rb_define_singleton_method(module, "needs_restart?", needs_restart, 1);
}
