/* Preloaded into annb-worker, this hides AVX-512 from libraries that choose kernels at run time.
 *
 * The kernel is asked to make each CPUID fault (arch_prctl(2), ARCH_SET_CPUID), and the handler
 * gives the answer without those features. Code that was compiled for AVX-512 alone is not held. */
#define _GNU_SOURCE

#include <asm/prctl.h>
#include <cpuid.h>
#include <errno.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum { FEATURE_LEAF = 7 };

static const unsigned char cpuid_instruction[] = {0x0f, 0xa2};
static bool is_holding;

/* glibc's other name for the function that is replaced below. */
int __sigaction(int number, const struct sigaction *action, struct sigaction *previous); // NOLINT

static bool allow_cpuid(bool allowed) {
    return syscall(SYS_arch_prctl, ARCH_SET_CPUID, (unsigned long)allowed) == 0;
}

static void answer_cpuid(greg_t *registers) {
    unsigned leaf = (unsigned)registers[REG_RAX];
    unsigned part = (unsigned)registers[REG_RCX];
    unsigned eax, ebx, ecx, edx;
    allow_cpuid(true);
    __cpuid_count(leaf, part, eax, ebx, ecx, edx);
    allow_cpuid(false);
    if (leaf == FEATURE_LEAF && part == 0) {
        ebx &= ~(unsigned)(bit_AVX512F | bit_AVX512DQ | bit_AVX512IFMA | bit_AVX512CD |
                           bit_AVX512BW | bit_AVX512VL);
        ecx &= ~(unsigned)(bit_AVX512VBMI | bit_AVX512VBMI2 | bit_AVX512VNNI | bit_AVX512BITALG |
                           bit_AVX512VPOPCNTDQ);
        edx &= ~(unsigned)(bit_AVX512VP2INTERSECT | bit_AVX512FP16 | bit_AMX_TILE);
    } else if (leaf == FEATURE_LEAF && part == 1) {
        eax &= ~(unsigned)(bit_AVXVNNI | bit_AVX512BF16);
    }
    registers[REG_RAX] = eax;
    registers[REG_RBX] = ebx;
    registers[REG_RCX] = ecx;
    registers[REG_RDX] = edx;
    registers[REG_RIP] += sizeof cpuid_instruction;
}

static void on_fault(int number, siginfo_t *cause, void *context) {
    greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
    const void *instruction = (const void *)registers[REG_RIP]; // NOLINT(performance-no-int-to-ptr)
    if (cause->si_code == SI_KERNEL &&
        memcmp(instruction, cpuid_instruction, sizeof cpuid_instruction) == 0) {
        answer_cpuid(registers);
    } else {
        (void)signal(number, SIG_DFL);
        (void)raise(number);
    }
}

/* Python's faulthandler would take the signal over. */
__attribute__((visibility("default"))) int sigaction(int number, const struct sigaction *action,
                                                     struct sigaction *previous) {
    return __sigaction(number, is_holding && number == SIGSEGV ? NULL : action, previous);
}

/* annb-host is left alone, so that it describes the machine as it is. */
__attribute__((constructor)) static void hold(void) {
    if (strcmp(program_invocation_short_name, "annb-worker") != 0) {
        return;
    }
    struct sigaction action = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO};
    if (sigaction(SIGSEGV, &action, NULL) != 0 || !allow_cpuid(false)) {
        perror("cannot hide AVX-512");
        _exit(1);
    }
    is_holding = true;
}
