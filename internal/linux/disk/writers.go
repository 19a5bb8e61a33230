package disk

import "golang.org/x/sys/unix"

// AwaitWriters closes the gaps in which a file's content and its mtime disagree. Linux
// stamps one long write at its start, a truncation at its end, and a shared mapping only
// when a clean page is dirtied. Afterwards no such call is under way, and no page is dirty.
func (p *Policy) AwaitWriters(fd int, size int64) {
	p.AwaitWrite(fd, size)
	unix.SyncFileRange(fd, 0, 0, unix.SYNC_FILE_RANGE_WAIT_BEFORE|unix.SYNC_FILE_RANGE_WRITE)
}

// AwaitWrite only waits for a call that is under way, and costs little if there is none.
func (p *Policy) AwaitWrite(fd int, size int64) {
	// ext4, btrfs and tmpfs take the inode's lock for the seek, and XFS for the read.
	unix.Seek(fd, size, unix.SEEK_DATA)
	if !p.seekLocks {
		var none [1]byte
		unix.Pread(fd, none[:], size)
	}
}
