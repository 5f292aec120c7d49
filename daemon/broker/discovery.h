/* Finding the programs that record for this directory and have no connection to it. */
#pragma once

#include <sys/socket.h>

struct broker;

/* Each goes on in the background, and treats what it finds as a HELLO. */
void discover_all(struct broker *broker);
void discover_process(struct broker *broker, pid_t pid);

/* The same for a child that sent these over its parent's connection. It takes them over. */
void discover_child(struct broker *broker, struct ucred child, int segment_fd, int mailbox_fd);
