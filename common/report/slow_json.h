/* The parts of a snapshot that slow calls add. */
#pragma once

#include "common/codec/json_writer.h"
#include "common/model/model.h"

/* Switches and times off the CPU, with null for what was not measured. */
void json_off_cpu(struct json_writer *json, const struct off_cpu *off_cpu, bool watched);

/* A row's member "slow". */
void json_slow_calls(struct json_writer *json, const struct slow_calls *calls);
