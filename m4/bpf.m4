# Sets BPF_TARGET_FLAGS: what clang needs to compile BPF for the machine that will run it.
AC_DEFUN([CS_BPF_TARGET], [
	AC_C_BIGENDIAN([bpf_target=bpfeb], [bpf_target=bpfel])
	AS_CASE([$host_cpu],
		[x86_64 | i?86], [bpf_arch=x86],
		[aarch64*], [bpf_arch=arm64],
		[arm*], [bpf_arch=arm],
		[bpf_arch=$host_cpu])

	# For BPF, clang does not know where that machine's asm/ headers are. The C compiler does.
	bpf_headers=$(echo '#include <asm/types.h>' | $CC $CPPFLAGS -E - |
		sed -n 's|.*"\(.*\)/asm/types\.h".*|\1|p' | sed 1q)
	AC_SUBST([BPF_TARGET_FLAGS],
		["-target $bpf_target -D__TARGET_ARCH_$bpf_arch -idirafter $bpf_headers"])
])
