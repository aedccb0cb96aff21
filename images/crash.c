/* On a fatal signal, records the native stack, makes Python dump its own, and then passes the
 * signal to the previous handler. TVM's handler is not enough: it exists only in recent versions,
 * handles only SIGSEGV, and replaces Python's.
 *
 * Environments install crash.s, the compiled form of this file, so that they need no compiler. After
 * a change here, `python -m tests.support.crash_handler` writes it again. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <ucontext.h>
#include <unistd.h>

#define COUNT(array) (int)(sizeof array / sizeof *array)

static const int fatal[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT};
static struct sigaction displaced[NSIG];
static int report, stack_signal;
static pid_t script;
static volatile sig_atomic_t entered;

static void write_frame(char *address) {
  char line[4096];
  Dl_info info = {0};
  if (!dladdr(address, &info)) info.dli_fname = "";
  int size = snprintf(line, sizeof line, "%s\t0x%lx\t%.3000s\n", info.dli_fname,
                      (unsigned long)(address - (char *)info.dli_fbase),
                      info.dli_sname ? info.dli_sname : "");
  if (size > 0 && size < (int)sizeof line && write(report, line, size) < 0) return;
}

static void on_signal(int number, siginfo_t *cause, void *context) {
  if (entered++) {
    signal(number, SIG_DFL); /* The displaced handler has passed the signal back here. */
  } else {
    if (getpid() == script) {
      void *frames[96];
      void *fault = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
      raise(stack_signal);
      write_frame(fault);
      int count = backtrace(frames, COUNT(frames)), next = 0;
      while (next < count && frames[next++] != fault) {}
      /* A return address can belong to the next function; the call is just before it. */
      while (next < count) write_frame((char *)frames[next++] - 1);
    }
    sigaction(number, &displaced[number], NULL);
  }
  /* A real fault recurs on return, with its original stack. A signal that was sent, as by kill(),
   * has to be raised again. */
  if (cause->si_code <= 0) raise(number);
}

/* Installs lab's handler ahead of any other. Call it again after other code installs a handler. */
void lab_watch(int report_to, int python_stack_signal) {
  if (!script) {
    void *frame;
    stack_t spare = {.ss_sp = malloc(1 << 18), .ss_size = 1 << 18}; /* for a stack overflow */
    sigaltstack(&spare, NULL);
    backtrace(&frame, 1); /* This loads the unwinder, which is unsafe inside a signal handler. */
    report = report_to, stack_signal = python_stack_signal, script = getpid();
  }
  struct sigaction ours = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_ONSTACK}, old;
  for (int i = 0; i < COUNT(fatal); i++) {
    sigaction(fatal[i], &ours, &old);
    if (old.sa_sigaction != on_signal) displaced[fatal[i]] = old;
  }
}

/* Calls `observer(frame, exc_info)` for each exception that passes through a frame of this thread.
 * Python's headers are not included, since this file must work with every Python version. */
extern void PyEval_SetTrace(int (*)(void *, void *, int, void *), void *);
extern void *PyObject_CallFunctionObjArgs(void *, ...);
extern int PyErr_ExceptionMatches(void *);
extern void PyErr_Clear(void), Py_DecRef(void *), *PyExc_RecursionError, *PyExc_MemoryError;
enum { TRACE_EXCEPTION = 1 };
static void *error_observer;

static int on_trace(void *unused, void *frame, int event, void *exc_info) {
  if (event != TRACE_EXCEPTION) return 0;
  void *result = PyObject_CallFunctionObjArgs(error_observer, frame, exc_info, NULL);
  if (result) {
    Py_DecRef(result);
  } else if (PyErr_ExceptionMatches(PyExc_RecursionError) ||
             PyErr_ExceptionMatches(PyExc_MemoryError)) {
    PyErr_Clear(); /* The observer itself failed, which must not affect the script. */
  } else {
    return -1; /* One of the script's signal handlers raised this error, so propagate it. */
  }
  return 0;
}

void lab_trace_errors(void *observer) {
  error_observer = observer;
  PyEval_SetTrace(on_trace, NULL);
}
