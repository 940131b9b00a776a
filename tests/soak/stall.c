// Preloaded, it makes a disk hang: while the file STALL_FLAG exists, writes to regular files within
// STALL_FOLDER wait.

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static int is_stalled(int descriptor) {
  const char* flag = getenv("STALL_FLAG");
  const char* folder = getenv("STALL_FOLDER");
  if (flag == NULL || folder == NULL || access(flag, F_OK) != 0) return 0;
  char link[64];
  char path[PATH_MAX] = {0};
  (void)snprintf(link, sizeof link, "/proc/self/fd/%d", descriptor);
  return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, folder, strlen(folder)) == 0;
}

ssize_t write(int fd, const void* buf, size_t n) {
  while (is_stalled(fd)) usleep(10000);
  return syscall(SYS_write, fd, buf, n);
}
