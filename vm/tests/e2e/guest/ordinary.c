/* What works on a distribution's root. Prints each call that fails. */
#define _GNU_SOURCE
#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define TRY(call) ((call) < 0 ? perror(#call) : (void)0)

static void write_to_each_scratch_folder(void)
{
	TRY(open("/tmp", O_TMPFILE | O_RDWR, 0600));
	TRY(open("/var/tmp", O_TMPFILE | O_RDWR, 0600));
	TRY(open("/dev/shm", O_TMPFILE | O_RDWR, 0600));
	TRY(open("/var/lock", O_TMPFILE | O_RDWR, 0600));
}

int main(void)
{
	TRY(rename("folder", "renamed"));
	TRY(access("renamed/file", R_OK));
	TRY(access("/etc/mtab", R_OK));
	TRY(open("/", O_TMPFILE | O_RDWR, 0600));
	TRY(open("/var/run", O_TMPFILE | O_RDWR, 0600));
	TRY(seteuid(65534));
	write_to_each_scratch_folder();
	TRY(seteuid(0));

	TRY(umount("/sys/kernel/tracing"));
	TRY(umount("/proc"));
	TRY(unshare(CLONE_NEWNS));
	TRY(mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL));
	TRY(mount("new", "/mnt", "tmpfs", 0, NULL));
	TRY(mkdir("/mnt/old", 0755));
	TRY(syscall(SYS_pivot_root, "/mnt", "/mnt/old"));
	TRY(chroot("/old"));
	return 0;
}
