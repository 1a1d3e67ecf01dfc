#include "runtime/log.h"

#include <ggml.h>

#include <mutex>
#include <utility>

namespace vevo2 {
namespace {

constexpr size_t max_lines = 1000;

struct Log {
    std::mutex mutex;
    std::vector<LogLine> lines;
};

Log& global_log() {
    static Log& log = *new Log;  // a back end may still write while the process exits
    return log;
}

int python_level(ggml_log_level level) {
    if (level == GGML_LOG_LEVEL_ERROR) return 40;
    if (level == GGML_LOG_LEVEL_WARN) return 30;
    return level == GGML_LOG_LEVEL_INFO ? 20 : 10;
}

void append_line(ggml_log_level level, const char* text, void*) {
    auto& [mutex, lines] = global_log();
    const std::scoped_lock lock(mutex);
    if (level == GGML_LOG_LEVEL_CONT && !lines.empty()) {
        lines.back().text += text;
    } else if (lines.size() < max_lines) {
        lines.push_back({python_level(level), text});
    }
}

}  // namespace

void capture_log() { ggml_log_set(append_line, nullptr); }

std::vector<LogLine> take_log() {
    const std::scoped_lock lock(global_log().mutex);
    return std::exchange(global_log().lines, {});
}

}  // namespace vevo2
