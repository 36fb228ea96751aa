// Package proc runs a child process so that it cannot tell guard is there. Find looks the program up, Start
// starts it, and Wait forwards signals to it and enforces its limits.
//
// # Signals
//
// Listen subscribes once, for the life of the process. The subscription has one reader at a time: a context from
// Interruptible while guard waits for something, or Wait while a child runs. A signal that nobody reads stays
// queued, and Start refuses to start a child after one that would have ended it.
//
// With no terminal, the child leads a process group of its own, so every signal reaches it through guard.
// On a terminal it must share guard's group, or typing and job control would break. There, a signal sent to the
// group has already reached the child, while one sent to guard alone must be forwarded.
//
// Ctrl-Z takes its default action, except that it waits for the end of an update, and that guard passes it on
// to a child in a group of its own. See stops.
//
// # Companions
//
// A companion is a small /bin/sh beside the child, joined to guard by a socket. A line on the socket is an orderly
// end; if the socket closes without one, guard has died or left. Where there is no shell, guard does without them.
//
//   - The witness shares guard's group on a terminal, and reports each signal that it gets. A signal that it got
//     too was sent to the group, and is not forwarded.
//   - The tether kills the child's descendants if guard dies, since nobody would renew their lease.
//   - A standby belongs to a relay, which is a pipe that guard copies the child's output from. If guard dies, or
//     leaves behind a daemon that holds the pipe, the standby goes on copying, so that no writer blocks or breaks.
//
// # Descendants
//
// A timeout, a cancel or a lost lease stops the child with all its descendants: first a signal that they can
// handle, and later KILL. They are the child's process group, and whatever the process table shows below the
// child. On Linux guard also adopts their orphans, so that none drops out of sight; where it has not done so
// from the start, a cancel finds them by the run's mark in their environment. A process is signalled only
// while its number provably means the same process: it is guard's own unreaped child, or has the same start time.
package proc
