/* systemd's readiness protocol, sd_notify(3). Without $NOTIFY_SOCKET these do nothing. */
#pragma once

void notify_ready(void);
void notify_reloading(void);
void notify_stopping(void);
