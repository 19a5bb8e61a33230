package walk

import (
	"bytes"
	"encoding/binary"
	"errors"
	"time"

	"github.com/kdigest/kdigest/internal/linux/eintr"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"golang.org/x/sys/unix"
)

// This file has the system calls that fill in a listing. Several goroutines may be
// in it at once.

const getdentsSize = 32 << 10

var errTooLarge = errors.New("too large to read ahead")

// list reads the entries of a directory that come after l.after.
func (w *walker) list(l *listing, buf []byte) {
	l.done = true
	started := time.Now()
	fd, err := w.openDirectory(l)
	if l.err = err; err != nil {
		return
	}
	defer unix.Close(fd)
	if l.err = w.identify(l, fd); l.err != nil || w.elsewhere(l.parent, l.id) {
		return
	}
	if w.Stat {
		l.trailer = statSize
	}
	if l.err = w.readEntries(l, fd, buf, started); l.err != nil {
		return
	}
	w.ahead.adapt(l, fd, time.Since(started))
	l.sort() // first: files are mostly made in that order, and so lie near each other in the kernel's caches
	if w.Stat {
		w.ahead.inParts(l.records, func(records []uint32) { w.statFiles(l, fd, records) })
	}
}

// openDirectory waits out a shortage of descriptors, which files being hashed
// will end.
func (w *walker) openDirectory(l *listing) (int, error) {
	flags := unix.O_RDONLY | unix.O_DIRECTORY
	if !w.Follow && l.parent != nil {
		flags |= unix.O_NOFOLLOW
	}
	for pause := time.Millisecond; ; pause *= 2 {
		fd, err := longpath.Open(l.path, flags)
		if err != unix.EMFILE && err != unix.ENFILE || pause > 4*time.Second || l.speculative {
			return fd, err
		}
		time.Sleep(pause)
	}
}

func (w *walker) identify(l *listing, fd int) error {
	var st unix.Stat_t
	if err := eintr.Retry(func() error { return unix.Fstat(fd, &st) }); err != nil {
		return err
	}
	l.id = idOf(&st)
	for above := l.parent; above != nil; above = above.parent {
		if above.id == l.id && SameFile(above.path, l.path) {
			return ErrLoop
		}
	}
	if w.Mounts { // a bind mount may have its parent's device
		var stx unix.Statx_t
		if unix.Statx(fd, "", unix.AT_EMPTY_PATH|unix.AT_STATX_DONT_SYNC, unix.STATX_MNT_ID, &stx) == nil && stx.Mask&unix.STATX_MNT_ID != 0 {
			l.mountID = stx.Mnt_id
		}
		l.mount = l.parent != nil && (l.id.dev != l.parent.id.dev || l.mountID != l.parent.mountID)
	}
	return nil
}

// elsewhere reports whether something in a directory is off the one file system.
func (w *walker) elsewhere(in *listing, id fileID) bool {
	return w.OneFileSystem && in != nil && id.dev != in.id.dev
}

func (w *walker) readEntries(l *listing, fd int, buf []byte, asked time.Time) error {
	var key []byte
	var inodes inodeFetch
	for seen := 0; ; {
		n, err := unix.Getdents(fd, buf)
		if err == unix.EINTR {
			continue
		}
		if err != nil || n == 0 {
			l.total = max(l.total, seen)
			return err
		}
		inodes.cold = inodes.cold || time.Since(asked) >= seekTime && w.hardDisk(fd, l.id.dev) != ""
		l.reserve(buf[:n])
		// struct linux_dirent64: inode, offset, record length, type, name.
		for rest := buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			name := rest[19:][:bytes.IndexByte(rest[19:], 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			inode := binary.NativeEndian.Uint64(rest)
			c := w.classify(l, fd, name, rest[18], inode)
			if isLeftOut(name, c.kind) || c.hidden || l.filter != nil && l.filter.excludes(string(name), c.kind == Dir) {
				continue
			}
			if key = append(key[:0], name...); c.kind == Dir {
				key = append(key, '/')
			}
			seen += keyAt + len(key) + l.trailer + 4
			if string(key) <= l.after || l.upTo != "" && string(key) > l.upTo {
				continue
			}
			l.add(key, c)
			inodes.add(inode, name)
			if l.speculative && l.size() > listingBudget/16 {
				return errTooLarge
			}
			if l.size() > min(max(listingBudget, l.total/12), 1<<30) {
				l.trim()
			}
		}
		inodes.run(fd)
		asked = time.Now()
	}
}

// reserve makes room for the first entries that are read, which in most directories are all.
func (l *listing) reserve(dirents []byte) {
	if l.arena != nil || l.filter != nil { // which may leave few of them
		return
	}
	count := 0
	for rest := dirents; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
		count++
	}
	l.arena, l.records = make([]byte, 0, len(dirents)+count*(keyAt+l.trailer-19)), make([]uint32, 0, count)
}

// A class is what a directory's entry turns out to be.
type class struct {
	kind        Kind
	own, hidden bool
	err         error
}

// classify makes a stat only if the directory does not say enough.
func (w *walker) classify(l *listing, dirfd int, name []byte, dirType byte, ino uint64) class {
	if dirType != unix.DT_UNKNOWN && !(dirType == unix.DT_LNK && w.Follow) && !w.Own.suspects(string(name), ino) {
		return class{kind: KindOf(uint32(dirType) << 12)}
	}
	var st unix.Stat_t
	switch err := w.statAt(dirfd, name, &st); {
	case w.Follow && (err == unix.ENOENT || err == unix.ENOTDIR):
		return class{kind: Link}
	case err != nil:
		return class{err: err}
	}
	own := w.Own.find(l.prefix+string(name), &st)
	return class{kind: KindOf(st.Mode), own: own != nil, hidden: own != nil && own.working || dirType == unix.DT_LNK && w.elsewhere(l, idOf(&st))}
}

// statFiles leaves a file that does not answer to the caller, who will meet the cause.
func (w *walker) statFiles(l *listing, dirfd int, records []uint32) {
	var st unix.Stat_t
	for _, record := range records {
		if l.kind(record) != File || w.statAt(dirfd, l.key(record), &st) != nil {
			continue
		}
		switch kind := KindOf(st.Mode); kind {
		case File:
			l.setStat(record, &st)
		case Link, Other: // SMB may list a link as a regular file
			l.setKind(record, kind)
		}
	}
}

func (w *walker) statAt(dirfd int, name []byte, st *unix.Stat_t) error {
	flags := unix.AT_SYMLINK_NOFOLLOW
	if w.Follow {
		flags = 0
	}
	return eintr.Retry(func() error { return unix.Fstatat(dirfd, string(name), st, flags) })
}

// KindOf returns the kind of a file with that st_mode.
func KindOf(mode uint32) Kind {
	switch mode & unix.S_IFMT {
	case unix.S_IFREG:
		return File
	case unix.S_IFDIR:
		return Dir
	case unix.S_IFLNK:
		return Link
	}
	return Other
}
