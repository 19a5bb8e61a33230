// Package eintr repeats system calls that a signal has cut short, as one can on FUSE and SMB.
package eintr

import "golang.org/x/sys/unix"

// Retry makes a call until it ends in any other way.
func Retry(call func() error) error {
	for {
		if err := call(); err != unix.EINTR {
			return err
		}
	}
}
