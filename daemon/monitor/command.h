/* `snipd -- COMMAND`: a private daemon, for as long as one command runs. */
#pragma once

#include "monitor/monitor.h"

/* Makes a directory for the socket, and returns the socket's path. */
const char *command_socket_path(void);

/* Starts the command: under sudo, as the user who invoked it. Returns its pid. */
pid_t command_start(char **argv, const char *socket_path);

void command_clean_up(void);
