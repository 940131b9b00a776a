#pragma once

#include <nanobind/nanobind.h>

#include <atomic>
#include <bifrost/core/host/error.hpp>
#include <bifrost/core/host/function_ref.hpp>
#include <memory>
#include <optional>

// The GIL, signals and the end of the interpreter. docs/architecture.md has the rules.
namespace bifrost::python {

namespace nb = nanobind;

/// A reader or a writer was closed, perhaps while a thread waited in it.
class Closed : public Error {
 public:
  explicit Closed(const std::string& what) : Error(what + " has been closed") {}
};

/// Runs `work` without the GIL. Its waits on rings end for a signal, or if `closing` becomes true.
void run_without_gil(FunctionRef<void()> work, const std::atomic<bool>* closing);

template <class Work>
auto without_gil(const Work& work, const std::atomic<bool>* closing = nullptr) {
  if constexpr (std::is_void_v<decltype(work())>) {
    run_without_gil(work, closing);
  } else {
    std::optional<decltype(work())> result;
    run_without_gil([&] { result.emplace(work()); }, closing);
    return std::move(*result);
  }
}

/// For a thread of the engine's.
class WithGil {
 public:
  WithGil();
  ~WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;

  /// For a `PythonThread`: keeps the GIL past this object's end, until the thread has to wait or
  /// the next such object ends. To hand it over costs more than a whole call of a small block.
  void linger() { lingers_ = true; }

 private:
  PyGILState_STATE state_;
  bool lingers_ = false;
};

/// Keeps Python's record of this thread between calls, which saves time and its thread-locals.
class PythonThread {
 public:
  PythonThread() : thread_(PyEval_SaveThread()) {}
  ~PythonThread();
  PythonThread(const PythonThread&) = delete;
  PythonThread& operator=(const PythonThread&) = delete;

 private:
  WithGil gil_;
  PyThreadState* thread_;
};

/// Calls Python from a thread of the engine's, which holds the GIL.
nb::object call(nb::handle function, std::initializer_list<PyObject*> arguments = {});

/// A reference that may be dropped on any thread.
std::shared_ptr<nb::object> shared_reference(nb::object object);

/// Lets one thread at a time into something that is not safe for more. The GIL guards its flags.
class Exclusive {
 public:
  virtual ~Exclusive() = default;

  /// Any thread may call it. If another is inside, its wait ends, and it does the closing.
  void close();
  bool is_closed() const { return closing_; }

 protected:
  explicit Exclusive(std::string what) : what_(std::move(what)) {}

  /// Runs `work` without the GIL.
  template <class Work>
  auto alone(const Work& work) {
    const Entry entry(*this);
    return without_gil(work, &closing_);
  }
  bool is_busy() const { return is_busy_; }

  /// These two run with the GIL, when no thread is inside.
  virtual void catch_up() noexcept {}
  virtual void let_go() noexcept = 0;

 private:
  class Entry {
   public:
    explicit Entry(Exclusive& owner);
    ~Entry();
    Entry(const Entry&) = delete;
    Entry& operator=(const Entry&) = delete;

   private:
    Exclusive& owner_;
  };

  std::string what_;
  bool is_busy_ = false;
  std::atomic<bool> closing_ = false;
};

void bind_interpreter(nb::module_& module);

}  // namespace bifrost::python
