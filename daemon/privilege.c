#include "daemon/privilege.h"

#include <errno.h>
#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/log.h"

#define BIT(capability) (UINT64_C(1) << (capability))

static bool is_permitted(cap_value_t capability)
{
	cap_t held = cap_get_proc();
	cap_flag_value_t flag = CAP_CLEAR;

	cap_get_flag(held, capability, CAP_PERMITTED, &flag);
	cap_free(held);
	return flag == CAP_SET;
}

bool privilege_can_change_user(void)
{
	return !geteuid() && is_permitted(CAP_SETUID) && is_permitted(CAP_SETGID) &&
	       is_permitted(CAP_CHOWN);
}

/* Keeps those of `wanted` that it has. Emptying the inheritable set empties the ambient one. */
static int keep_only(uint64_t wanted)
{
	cap_t kept = cap_init();

	for (cap_value_t capability = 0; capability < 64; capability++) {
		if (wanted & BIT(capability) && is_permitted(capability)) {
			cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
			cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
		}
	}

	int result = cap_set_proc(kept) < 0 ? log_error(-errno, "cannot drop capabilities") : 0;

	cap_free(kept);
	return result;
}

static int become(struct user_ids user)
{
	if (prctl(PR_SET_KEEPCAPS, 1L, 0L, 0L, 0L) < 0 || setgroups(0, NULL) < 0 ||
	    setresgid(user.gid, user.gid, user.gid) < 0 ||
	    setresuid(user.uid, user.uid, user.uid) < 0)
		return log_error(-errno, "cannot become user %u", user.uid);
	return 0;
}

int privilege_keep_for_broker(struct user_ids user, bool use_bpf)
{
	/*
	 * Debian's perf_event_paranoid=3 yields to CAP_SYS_ADMIN alone, and CAP_SYS_PTRACE and
	 * CAP_DAC_READ_SEARCH look into another user's process, for its namespace and its segment.
	 */
	uint64_t wanted = BIT(CAP_SYS_ADMIN) | BIT(CAP_PERFMON) | BIT(CAP_SYS_PTRACE) |
			  BIT(CAP_DAC_READ_SEARCH) | (use_bpf ? BIT(CAP_BPF) : 0);

	/* This takes CAP_SETPCAP. Without it, no_new_privs still bars gaining any by exec. */
	for (cap_value_t capability = 0; capability < cap_max_bits(); capability++)
		if (!(wanted & BIT(capability)) && is_permitted(CAP_SETPCAP))
			cap_drop_bound(capability);
	if (prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) < 0)
		return log_error(-errno, "cannot set no_new_privs");

	int result = user.uid == NO_USER ? 0 : become(user);

	return result < 0 ? result : keep_only(wanted);
}

int privilege_drop_all(void)
{
	return keep_only(0);
}
