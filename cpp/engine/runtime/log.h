// ggml's log. Its lines wait here for Python, so that no thread needs Python's lock to write one.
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
