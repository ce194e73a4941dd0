#include "monitor/monitor.h"

struct monitor monitor;
