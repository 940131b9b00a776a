#include <poll.h>
#include <unistd.h>

#include <bifrost/core/host/environment.hpp>
#include <bifrost/core/host/fail.hpp>
#include <bifrost/tools/monitor/screen.hpp>

// Its macros would replace `move`, `erase` and `clear` everywhere.
#define NCURSES_NOMACROS
#include <curses.h>

namespace bifrost::monitor {
namespace {

/// The terminal, taken over while this lives. ncurses also gives it back on a signal.
class Terminal {
 public:
  Terminal() : screen_((has_unicode(), newterm(nullptr, stdout, stdin))) {
    if (screen_ == nullptr)
      detail::fail("the terminal '{}' is unknown: set TERM, or use --once",
                   detail::environment("TERM"));
    cbreak();
    noecho();
    keypad(stdscr, true);
    curs_set(0);
    if (!has_colors() || !detail::environment("NO_COLOR").empty()) return;
    start_color();
    use_default_colors();
    for (const short colour : {COLOR_RED, COLOR_GREEN, COLOR_YELLOW}) init_pair(colour, colour, -1);
  }
  ~Terminal() {
    endwin();
    delscreen(screen_);
  }
  Terminal(const Terminal&) = delete;
  Terminal& operator=(const Terminal&) = delete;

  /// Moves `top` so that the lines fill the screen.
  static void paint(const Lines& lines, int& top, const std::string& keys) {
    const int height = std::max(1, LINES - 1);
    const int count = static_cast<int>(lines.size());
    top = std::clamp(top, 0, std::max(0, count - height));
    werase(stdscr);
    for (int row = 0; row < height && top + row < count; ++row) put(row, lines[top + row]);
    if (LINES > 1)
      put(height, {(top + height < count ? "more below  " : "") + keys, Style::heading});
    wrefresh(stdscr);
  }

 private:
  static void put(int row, const Line& line) {
    const std::array<attr_t, 6> looks{A_NORMAL,
                                      A_BOLD,
                                      A_REVERSE,
                                      static_cast<attr_t>(COLOR_PAIR(COLOR_GREEN)),
                                      COLOR_PAIR(COLOR_YELLOW) | A_BOLD,
                                      COLOR_PAIR(COLOR_RED) | A_BOLD};
    wattrset(stdscr, static_cast<int>(looks.at(static_cast<std::size_t>(line.style))));
    if (line.style == Style::heading) mvwhline(stdscr, row, 0, ' ', COLS);
    mvwaddstr(stdscr, row, 0, fitted(line.text, COLS).c_str());
  }

  SCREEN* screen_;
};

bool has_hung_up() {
  pollfd input{STDIN_FILENO, 0, 0};
  return poll(&input, 1, 0) > 0;
}

void watch(const Screen& screen, Survey& survey, std::chrono::milliseconds interval) {
  const Terminal terminal;
  std::vector<Process> processes;
  auto due = std::chrono::steady_clock::now();
  for (int top = 0; !has_hung_up();) {
    if (std::chrono::steady_clock::now() >= due) {
      processes = survey.look();
      due = std::chrono::steady_clock::now() + interval;
    }
    Terminal::paint(screen.draw(processes, COLS), top,
                    "q quit" + (screen.keys ? "  " + screen.keys() : ""));
    const auto left =
        std::chrono::ceil<std::chrono::milliseconds>(due - std::chrono::steady_clock::now());
    wtimeout(stdscr, static_cast<int>(std::max<Index>(0, left.count())));
    switch (const int key = wgetch(stdscr)) {
      case 'q':
      case 'Q': return;
      case KEY_UP: --top; break;
      case KEY_DOWN: ++top; break;
      case KEY_PPAGE: top -= LINES - 1; break;
      case KEY_NPAGE: top += LINES - 1; break;
      case KEY_HOME: top = 0; break;
      case KEY_END: top = 1 << 30; break;
      default:
        if (screen.on_key) screen.on_key(key);
    }
  }
}

}  // namespace

void show(const Screen& screen, const WatchArguments& arguments) {
  Survey survey(arguments.pids);
  const std::vector<Process> processes = survey.look_once();
  if (arguments.json) return screen.print_json(processes);
  if (arguments.once || isatty(STDOUT_FILENO) == 0 || isatty(STDIN_FILENO) == 0)
    return print(screen.draw(processes, any_width));
  Survey fresh(arguments.pids);
  watch(screen, fresh,
        std::chrono::milliseconds(
            static_cast<Index>(1e3 * std::clamp(arguments.interval_s, 0.05, 1e6))));
}

}  // namespace bifrost::monitor
