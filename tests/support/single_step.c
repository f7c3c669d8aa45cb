// Steps through its own calls an instruction at a time, and writes its maps and then the registers
// and stack at every step. So every prologue, epilogue and PLT stub is sampled, with no profiler,
// and the true stacks are known: main > outer > (inlined_middle >) inner > whatever that calls.
#define _GNU_SOURCE
#include <alloca.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

enum { stack_bytes = 16384 };

static char* stack_end;
static volatile long sink;

static void on_step(int number, siginfo_t* info, void* context) {
  (void)number, (void)info;
  const greg_t* saved = ((ucontext_t*)context)->uc_mcontext.gregs;
  static const int in_perf_order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                      REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                      REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
  static char record[17 * 8 + stack_bytes];
  for (int index = 0; index < 17; ++index) ((greg_t*)record)[index] = saved[in_perf_order[index]];
  const char* top = (const char*)saved[REG_RSP];
  memcpy(record + 17 * 8, top, stack_end - top < stack_bytes ? stack_end - top : stack_bytes);
  if (write(STDOUT_FILENO, record, sizeof record) < 0) _exit(1);
}

__attribute__((noinline)) long inner(long count) {
  struct timespec now;
  clock_gettime(CLOCK_REALTIME_COARSE, &now);
  return count + (now.tv_nsec < 0);
}

static inline __attribute__((always_inline)) long inlined_middle(long count) {
  return inner(count) * 3 + sink;
}

// With an array of variable size, its frame can only be found through the frame pointer.
__attribute__((noinline)) long outer(long count) {
  volatile char* scratch = alloca(count + 16);
  scratch[0] = (char)inlined_middle(count);
  return scratch[0] + sink;
}

#define SET_TRAP_FLAG(operation) __asm__ volatile("pushfq\n" operation ", (%%rsp)\npopfq" ::: "memory", "cc")

__attribute__((noinline)) void on_signal(int number) {
  SET_TRAP_FLAG("orq $0x100");
  sink = outer(number);
  SET_TRAP_FLAG("andq $~0x100");
}

int main(int count, char** words) {
  (void)words;
  stack_end = (char*)getauxval(AT_EXECFN);
  static char maps[stack_bytes];
  if (fread(maps, 1, sizeof maps - 1, fopen("/proc/self/maps", "r")) == 0 ||
      write(STDOUT_FILENO, maps, sizeof maps) < 0)
    return 1;
  sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
  signal(SIGUSR1, on_signal);
  if (count > 1) {
    raise(SIGUSR1);
  } else {
    SET_TRAP_FLAG("orq $0x100");
    sink = outer(count);
    SET_TRAP_FLAG("andq $~0x100");
  }
  return 0;
}
