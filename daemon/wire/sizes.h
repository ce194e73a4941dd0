/* The sizes of what policy and the messages both hold. */
#pragma once

#include "base/util.h"

#include <sys/types.h>

#define NAME_SIZE 64
#define WORKSPACE_SIZE 1024
#define MAX_MOUNTS 16
#define MOUNTS_SIZE 4096
#define MAX_CHECKPOINTS 32
#define CHECKPOINTS_SIZE (MAX_CHECKPOINTS * NAME_SIZE + 2)
#define RULE_SIZE 256
#define MAX_CALL_NUMBER 1024

#define NO_ID ((id_t)-1)
