package copying

import (
	"bytes"
	"crypto/sha512"
	"errors"
	"io"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/internal/listing/ascmhl"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file adds a generation to a destination's ASC MHL history, which by now has the source's in it.

// ErrIncomplete is why a destination that lacks something gets no generation.
var ErrIncomplete = errors.New("the copy is not complete")

var errMoved = errors.New("it has been unmounted or moved")

// isInPlace reports whether the destination's path, by which its history is read, still leads to it.
func (d *destination) isInPlace() bool {
	var held, named unix.Stat_t
	return unix.Fstat(d.root.Fd(), &held) == nil && longpath.Stat(d.path, true, &named) == nil && idOf(&held) == idOf(&named)
}

func (d *destination) addGeneration() error {
	switch {
	case !d.outcome.Whole:
		return ErrIncomplete
	case d.diverged:
		return errors.New("the source has changed since it was first read")
	case !d.isInPlace():
		return errMoved
	}
	history, err := d.openHistory(".")
	if err != nil {
		return err
	}
	defer history.Close()
	unix.Flock(history.Fd(), unix.LOCK_EX) // two copies to one folder take turns, where it can be locked
	return ascmhl.Addition{
		Root: d.path, Algorithm: d.Algorithm, Created: time.Now(), Version: d.Version,
		Transferred: d.transferred(), Failed: d.corrupt, Store: d.storeGeneration,
		Refused: func(name string, why error) {
			d.locked(func() {
				d.Report(Finding{compare.Finding{Status: compare.Failed, Name: d.root.Path(name), Err: why}, d.path})
			})
		},
	}.Add()
}

// transferred reads a copy only if the destination's history has an algorithm that the source's has not.
func (d *destination) transferred() func(name string, alsoBy []string) (*compare.Item, error) {
	readingOf, corrupt := d.Readings(), map[string]bool{}
	for _, i := range d.corrupt {
		corrupt[i.Name] = true
	}
	return func(name string, alsoBy []string) (*compare.Item, error) {
		i := readingOf(name)
		if i == nil || corrupt[name] {
			return nil, nil
		}
		var lacking []*digest.Algorithm
		for _, algorithm := range alsoBy {
			if a := digest.Builtin(algorithm); !compare.Algorithms(i.Algorithms).Has(a) {
				lacking = append(lacking, a)
			}
		}
		if lacking == nil {
			return i, nil
		}
		r := d.hashOne(queue.Job{Path: d.root.Path(name), Algorithms: lacking, Accept: queue.RegularOnly}, queue.Options{IO: d.Queue.IO})
		if r.Err != nil {
			return nil, r.Err
		}
		i.Algorithms, i.Digests = slices.Concat(i.Algorithms, lacking), slices.Concat(i.Digests, r.Digests)
		return i, nil
	}
}

// unlock lets the owner write to a directory that has the mode of a read-only source's.
func unlock(dir *proved.Dir) (restore func()) {
	var st unix.Stat_t
	if unix.Fstat(dir.Fd(), &st) != nil || st.Mode&unix.S_IWUSR != 0 {
		return func() {}
	}
	unix.Fchmod(dir.Fd(), st.Mode&0o7777|unix.S_IWUSR)
	return func() { unix.Fchmod(dir.Fd(), st.Mode&0o7777) }
}

// openHistory makes the folder of one, if need be.
func (d *destination) openHistory(folder string) (*proved.Dir, error) {
	root, err := d.openBelow(folder)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	defer unlock(root)()
	if err = root.Mkdir(ascmhl.FolderName, 0o777); err == nil {
		err = root.Sync()
	}
	if err != nil && err != unix.EEXIST {
		return nil, err
	}
	return root.Open(ascmhl.FolderName)
}

// storeGeneration proves both files before it names either. The chain is the one file that is
// ever replaced, and by one that has all that it had.
func (d *destination) storeGeneration(folder, name string, text io.Reader, sum, chainText []byte) error {
	if !d.isInPlace() {
		return errMoved
	}
	dir, err := d.openHistory(folder)
	if err != nil {
		return err
	}
	defer dir.Close()
	defer unlock(dir)()
	dir.Sweep()
	draft := func(name string, text io.Reader, sum []byte) *proved.Draft {
		f := dir.CreateShared(name)
		_, err := io.Copy(f, text)
		f.Fail(err)
		f.Finish(proved.Want{Algorithm: digest.Builtin("sha512"), Digest: sum})
		return f
	}
	chainSum := sha512.Sum512(chainText)
	manifest, chain := draft(name, text, sum), draft(ascmhl.ChainName, bytes.NewReader(chainText), chainSum[:])
	chain.Replaces = true
	proved.Prove(d.ctx, manifest, chain)
	manifest.Fail(chain.Err())
	proved.Commit(manifest)
	chain.Fail(manifest.Err())
	proved.Commit(chain)
	return chain.Err()
}
