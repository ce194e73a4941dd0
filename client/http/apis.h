/* The ways to ask for a run. */
#pragma once

#include "http/exchange.h"

/* POST /v1/exec: snipd's own request and result. */
extern const struct api exec_api;

/* POST /run_code and /run_jupyter: SandboxFusion's. */
extern const struct api run_code_api, run_jupyter_api;
