/* The columns of status --check, whose heading and rows different programs print. */
#pragma once

#define CHECK_ROW "%-8s  %-20s  %-15s  %7s  %7s  %5s  %s\n"
#define CHECK_HEADINGS "clock", "test", "against", "samples", "dropped", "wrong", "verdict"
