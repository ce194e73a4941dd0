#include "policy/keys.h"

#define KEY_ROW(constant, text, where, reload, ...) { text, where, reload, .type = __VA_ARGS__ },
const struct key_type policy_keys[KEY_COUNT] = { POLICY_KEYS(KEY_ROW) };
