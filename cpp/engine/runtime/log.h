// Buffers ggml's log until Python collects it, so that no thread needs the GIL to write a line.
#pragma once

#include <string>
#include <vector>

namespace vevo2 {

struct LogLine {
    int level;  // as in Python's logging
    std::string text;
};

void capture_log();
std::vector<LogLine> take_log();

}  // namespace vevo2
