/* Changes user, and keeps the one capability that lets a process through root's folders.
 *
 * The server's programs and the scratch folder may lie anywhere, such as under /root. Keeping the
 * capability also lets the scratch folder stay root's alone, so that other processes of `nobody`
 * cannot reach the socket. */
#include "common/engine/privilege.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum { NOBODY = 65534 };

static bool keep_only(unsigned capability) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    uint32_t bit = 1U << capability;
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {
        {.effective = bit, .permitted = bit, .inheritable = bit},
    };
    return syscall(SYS_capset, &header, sets) == 0 &&
           prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, capability, 0, 0) == 0;
}

const char *const engine_drop_root_words[] = {"setpriv",
                                              "--reuid=65534",
                                              "--regid=65534",
                                              "--clear-groups",
                                              "--securebits=+no_setuid_fixup",
                                              "--inh-caps=+dac_override",
                                              "--ambient-caps=+dac_override",
                                              "--pdeathsig=keep",
                                              NULL};

bool engine_give_folder(void) {
    return chown(".", NOBODY, NOBODY) == 0;
}

bool engine_drop_root(void) {
    /* Without this bit, the change of user clears capabilities, and access() ignores them. */
    return prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP) == 0 && engine_give_folder() &&
           setgroups(0, NULL) == 0 && setgid(NOBODY) == 0 && setuid(NOBODY) == 0 &&
           /* Containers often have only the second, which is the wider. */
           (keep_only(CAP_DAC_READ_SEARCH) || keep_only(CAP_DAC_OVERRIDE)) &&
           prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0;
}
