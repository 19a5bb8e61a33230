package walk

import (
	"bytes"
	"encoding/binary"
	"slices"
	"time"

	"github.com/kdigest/kdigest/internal/longpath"
	"golang.org/x/sys/unix"
)

// listingBudget is how many bytes of one directory are held at a time. A larger
// one is read in several passes, of which there are about sixteen at most.
var listingBudget = 8 << 20

// A listing is a sorted run of one directory's entries. An entry's key is its
// name, with a slash if it is a directory.
type listing struct {
	after, upTo string // the keys covered; "" is no bound
	total       int    // the bytes that the whole directory would take
	id          fileID
	arena       []byte           // for each entry: its kind, the key's length, the key
	records     []uint32         // offsets into arena
	errs        map[string]error // of entries whose kind could not be learnt
}

func (l *listing) kind(record uint32) Kind { return Kind(l.arena[record]) }

func (l *listing) key(record uint32) []byte {
	return l.arena[record+3:][:binary.LittleEndian.Uint16(l.arena[record+1:])]
}

func (l *listing) add(kind Kind, key []byte) {
	l.records = append(l.records, uint32(len(l.arena)))
	l.arena = binary.LittleEndian.AppendUint16(append(l.arena, byte(kind)), uint16(len(key)))
	l.arena = append(l.arena, key...)
}

func (l *listing) sort() {
	slices.SortFunc(l.records, func(a, b uint32) int { return bytes.Compare(l.key(a), l.key(b)) })
}

// trim leaves the last third of the entries to a later pass.
func (l *listing) trim() {
	l.sort()
	kept := l.records[:(2*len(l.records)+2)/3]
	l.upTo = string(l.key(kept[len(kept)-1]))
	slices.Sort(kept)
	end := 0
	for i, record := range kept {
		size := 3 + len(l.key(record))
		copy(l.arena[end:], l.arena[record:][:size])
		kept[i], end = uint32(end), end+size
	}
	l.arena, l.records = l.arena[:end], kept
}

// list reads the entries of dir that come after l.after.
func (w *walker) list(dir Entry, prefix string, l *listing) error {
	watch := w.ahead.watch()
	fd, err := w.openDirectory(dir)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	if l.id = idOf(&st); l.after == "" && slices.Contains(w.parents, l.id) {
		return ErrLoop
	}
	if w.elsewhere(l.id) {
		return nil
	}
	var key []byte
	for seen := 0; ; {
		n, err := unix.Getdents(fd, w.buf)
		if err == unix.EINTR {
			continue
		}
		if err != nil || n == 0 {
			w.ahead.judge(watch, fd, l.id.dev)
			l.total = max(l.total, seen)
			l.sort()
			return err
		}
		// struct linux_dirent64: inode, offset, record length, type, name.
		for rest := w.buf[:n]; len(rest) > 0; rest = rest[binary.NativeEndian.Uint16(rest[16:]):] {
			name := rest[19:][:bytes.IndexByte(rest[19:], 0)]
			if string(name) == "." || string(name) == ".." {
				continue
			}
			kind, keep, err := w.classify(fd, name, rest[18], binary.NativeEndian.Uint64(rest))
			if !keep || w.Exclude != nil && w.Exclude.matches(prefix+string(name), w.rootLen, kind == Dir) {
				continue
			}
			if key = append(key[:0], name...); kind == Dir {
				key = append(key, '/')
			}
			seen += len(key) + 7
			if string(key) <= l.after || l.upTo != "" && string(key) > l.upTo {
				continue
			}
			if l.add(kind, key); err != nil {
				if l.errs == nil {
					l.errs = map[string]error{}
				}
				l.errs[string(key)] = err
			}
			if len(l.arena)+4*len(l.records) > min(max(listingBudget, l.total/12), 1<<30) {
				l.trim()
			}
		}
	}
}

func (w *walker) elsewhere(id fileID) bool {
	return w.OneFileSystem && len(w.parents) > 0 && id.dev != w.parents[0].dev
}

// openDirectory waits out a shortage of descriptors, which files being hashed
// will end.
func (w *walker) openDirectory(dir Entry) (int, error) {
	flags := unix.O_RDONLY | unix.O_DIRECTORY
	if !w.Follow && dir.Rel != "" {
		flags |= unix.O_NOFOLLOW
	}
	for pause := time.Millisecond; ; pause *= 2 {
		fd, err := longpath.Open(dir.Path, flags)
		if err != unix.EMFILE && err != unix.ENFILE || pause > 4*time.Second {
			return fd, err
		}
		time.Sleep(pause)
	}
}

// classify finds an entry's kind, with a stat only if the directory does not say.
func (w *walker) classify(dirfd int, name []byte, dirType byte, ino uint64) (kind Kind, keep bool, err error) {
	mode := uint32(dirType) << 12
	if dirType == unix.DT_UNKNOWN || dirType == unix.DT_LNK && w.Follow || w.Skip.suspects(name, ino) {
		var st unix.Stat_t
		flags := unix.AT_SYMLINK_NOFOLLOW
		if w.Follow {
			flags = 0
		}
		for err = unix.EINTR; err == unix.EINTR; {
			err = unix.Fstatat(dirfd, string(name), &st, flags)
		}
		switch {
		case w.Follow && (err == unix.ENOENT || err == unix.ENOTDIR):
			return Link, true, nil
		case err != nil:
			return File, true, err
		case w.Skip.has(idOf(&st)) || dirType == unix.DT_LNK && w.elsewhere(idOf(&st)):
			return File, false, nil
		}
		mode = st.Mode & unix.S_IFMT
	}
	switch mode {
	case unix.S_IFREG:
		return File, true, nil
	case unix.S_IFDIR:
		return Dir, true, nil
	case unix.S_IFLNK:
		return Link, true, nil
	}
	return Other, true, nil
}
