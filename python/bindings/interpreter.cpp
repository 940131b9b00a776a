#include <unistd.h>

#include <bifrost/core/host/fail.hpp>
#include <bifrost/core/host/thread_clock.hpp>
#include <bifrost/core/host/waiting.hpp>
#include <bifrost/core/host/wakeup.hpp>
#include <bifrost/python/bindings/interpreter.hpp>
#include <cstdio>
#include <thread>

namespace bifrost::python {
namespace {

using namespace std::chrono_literals;

std::atomic<bool> python_has_ended = false;
std::atomic<bool> waits_are_ending = false;
/// The threads that are in the engine, on a call from Python.
std::atomic<int> nthread_inside = 0;

/// Python's error indicator is set.
struct HandlerRaised {};
struct ThreadExit {};

[[noreturn]] void park() {
  while (true) pause();
}

// Python ends a thread that wants the GIL during its exit by unwinding the stack. That would run
// destructors without the GIL, and abort at the first that may not throw. The action is C, so that
// is all that there is to catch.
template <class Action>
auto or_park(const Action& action) {
  if (python_has_ended) park();
  try {
    return action();
  } catch (...) {
    park();
  }
}

void take_gil(PyThreadState* thread) {
  or_park([&] { PyEval_RestoreThread(thread); });
}

// Static destructors must not run under a thread that is still in the engine.
void see_threads_out() {
  python_has_ended = true;
  for (int round = 0; round < 100 && nthread_inside > 0; ++round) std::this_thread::sleep_for(5ms);
  if (nthread_inside == 0) return;
  on_exit(
      [](int status, void*) {
        std::fflush(nullptr);
        _exit(status);
      },
      nullptr);
}

void raise_as(PyObject* type, std::string_view message) {
  const nb::object text = nb::steal(PyUnicode_DecodeUTF8(
      message.data(), static_cast<Py_ssize_t>(message.size()), "backslashreplace"));
  PyErr_SetObject(type, text.ptr());
}

PyObject* error_type = nullptr;
PyObject* cancelled_type = nullptr;
PyObject* end_of_data_type = nullptr;

void translate(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ThreadExit&) {
    PyErr_SetNone(PyExc_SystemExit);
  } catch (const Closed& error) {
    raise_as(end_of_data_type, error.what());
  } catch (const Cancelled& error) {
    raise_as(cancelled_type, error.what());
  } catch (const Error& error) {
    raise_as(error_type, error.what());
  }
}

}  // namespace

void run_without_gil(FunctionRef<void()> work, const std::atomic<bool>* closing) {
  ++nthread_inside;
  PyThreadState* thread = PyEval_SaveThread();
  std::chrono::steady_clock::time_point due{};
  const auto check = [&] {
    if (python_has_ended) throw ThreadExit();
    if (closing != nullptr && *closing) throw Closed("what this thread waited for");
    // Most sleeps are short, and not worth a turn at the GIL.
    const auto now = std::chrono::steady_clock::now();
    if (due == decltype(due){}) due = now + 20ms;
    if (now < due) return;
    due = now + 20ms;
    if (gettid() != getpid()) {
      if (waits_are_ending) throw ThreadExit();
      return;
    }
    take_gil(thread);
    const bool has_raised = PyErr_CheckSignals() != 0;
    PyEval_SaveThread();
    if (has_raised) throw HandlerRaised();
  };

  std::exception_ptr failure;
  bool handler_raised = false;
  try {
    const detail::InterruptCheck interruptible(check);
    work();
  } catch (const HandlerRaised&) {
    handler_raised = true;
  } catch (...) {
    failure = std::current_exception();
  }
  --nthread_inside;
  take_gil(thread);
  if (handler_raised) throw nb::python_error();
  if (failure) std::rethrow_exception(failure);
}

WithGil::WithGil() : state_(or_park(PyGILState_Ensure)) {
  // What was kept is now this object's to give back.
  if (detail::before_next_wait(nullptr)) state_ = PyGILState_UNLOCKED;
}

WithGil::~WithGil() {
  const bool keeps = lingers_ && state_ == PyGILState_UNLOCKED;
  PyGILState_Release(keeps ? PyGILState_LOCKED : state_);
  if (keeps) detail::before_next_wait([] { PyEval_SaveThread(); });
}

PythonThread::~PythonThread() { take_gil(thread_); }

nb::object call(nb::handle function, std::initializer_list<PyObject*> arguments) {
  PyObject* result = or_park([&] {
    return PyObject_Vectorcall(function.ptr(), arguments.begin(), arguments.size(), nullptr);
  });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

std::shared_ptr<nb::object> shared_reference(nb::object object) {
  return {new nb::object(std::move(object)), [](const nb::object* held) {
            const WithGil gil;
            delete held;
          }};
}

void Exclusive::close() {
  closing_ = true;
  if (!is_busy_) let_go();
}

Exclusive::Entry::Entry(Exclusive& owner) : owner_(owner) {
  if (owner.closing_) throw Closed(owner.what_);
  if (owner.is_busy_) detail::fail("{} is in use by another thread", owner.what_);
  owner.is_busy_ = true;
}

Exclusive::Entry::~Entry() {
  owner_.is_busy_ = false;
  owner_.catch_up();
  if (owner_.closing_) owner_.let_go();
}

void bind_interpreter(nb::module_& module) {
  // Threads that outlive the interpreter keep their objects.
  nb::set_leak_warnings(false);
  Py_AtExit(see_threads_out);

  const auto add_type = [&](const char* name, const char* meaning, PyObject* base) {
    PyObject* type = PyErr_NewExceptionWithDoc(fmt::format("bifrost._native.{}", name).c_str(),
                                               meaning, base, nullptr);
    module.attr(name) = nb::handle(type);
    return type;
  };
  error_type = add_type("Error", "A failure in the engine. The message names the cause.",
                        PyExc_RuntimeError);
  cancelled_type = add_type("Cancelled", "A wait or a pipeline was cancelled.", error_type);
  end_of_data_type = add_type("EndOfDataStop", "There is no more to read.", PyExc_RuntimeError);
  nb::register_exception_translator(translate);

  module.def(
      "end_waits", [] { waits_are_ending = true; },
      "From now on, a thread other than the main one that waits on a ring raises SystemExit.");
  module.def("waits_are_ending", [] { return waits_are_ending.load(); });
}

}  // namespace bifrost::python
