package backup

import (
	"bytes"
	"cmp"
	"context"
	"io"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/cespare/xxhash/v2"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/history"
	"github.com/kdigest/kdigest/internal/linux/longpath"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
	"golang.org/x/sys/unix"
)

// This file is the part of knowledge that goes by digests: which are damage, and of what.

// digestOf returns a file's digest by the snapshot's algorithm, or nil.
func (k *knowledge) digestOf(i *compare.Item) []byte {
	if !i.IsFile() || len(k.by) == 0 {
		return nil
	}
	for n, sum := range i.Digests {
		if k.by.Has(i.Algorithms[n]) {
			return sum
		}
	}
	return nil
}

func (k *knowledge) Damaged(p compare.Pair) bool {
	file := p.New
	if p.Trusted && compare.LooksUnchanged(p) {
		file = p.Old
	}
	found, good := k.digestOf(file), k.digestOf(p.Old)
	if found == nil || k.accepted.Cover(p.New.Name) {
		return false
	}
	if good != nil && !bytes.Equal(found, good) {
		_, known := k.history.Damage[string(found)][string(good)]
		if f, _ := k.finding(p.Old); known || f.Doubt == compare.Corrupted && f.Detail == string(found) {
			return true
		}
	}
	return k.original(file) != nil
}

// original returns the entry that a file should have, if its content is damage under any
// name. Two kinds of content are damage only where they were found: what any file may hold,
// as nothing or zeros, and what the snapshot had before, as when one file's blocks turn up
// in another.
func (k *knowledge) original(file *compare.Item) *compare.Item {
	found := k.digestOf(file)
	originals := k.history.Damage[string(found)]
	if len(originals) == 0 || file.Size == 0 || k.Blank(file) {
		return nil
	}
	for _, good := range slices.Sorted(maps.Keys(originals)) {
		if d := originals[good]; !k.isRecorded(file) || k.since()[string(found)] > k.since()[good] {
			return &compare.Item{Entry: manifest.Entry{Name: d.Name, Size: d.Size, ModTime: d.ModTime, Algorithms: k.by, Digests: [][]byte{d.Good}}}
		}
	}
	return nil
}

func (k *knowledge) dateDamage() map[string]int {
	since := map[string]int{}
	for bad, originals := range k.history.Damage {
		since[bad] = 0
		for good := range originals {
			since[good] = 0
		}
	}
	k.job.must(k.history.Since(since))
	return since
}

// A content is the start of a file's digest, and a hash of its base name.
type content [2]uint64

func contentOf(i *compare.Item) content {
	return content{uint64(history.TagOf(i)), xxhash.Sum64String(path.Base(i.Name))}
}

func (c content) compare(other content) int { return slices.Compare(c[:], other[:]) }

func (k *knowledge) listContents() (all []content) {
	for i := range k.recorded {
		if i.IsFile() {
			all = append(all, contentOf(i))
		}
	}
	slices.SortFunc(all, content.compare)
	return all
}

func (k *knowledge) isRecorded(file *compare.Item) bool {
	_, is := slices.BinarySearchFunc(k.contents(), contentOf(file), func(a, b content) int { return cmp.Compare(a[0], b[0]) })
	return is
}

func (k *knowledge) Originals(file *compare.Item) (digests [][]byte) {
	for _, good := range slices.Sorted(maps.Keys(k.history.Damage[string(k.digestOf(file))])) {
		digests = append(digests, []byte(good))
	}
	return digests
}

func (k *knowledge) Sound(file *compare.Item) bool {
	found := k.digestOf(file)
	if found == nil || file.Size == 0 {
		return false
	}
	_, isCopy := slices.BinarySearchFunc(k.contents(), contentOf(file), content.compare)
	return isCopy || k.history.Accepted[string(found)]
}

// learnDamage notes what a corrupt pair shows, under the name that its old file has in the
// snapshot. Content that is corrupt for being known as another file's damage shows nothing new.
func (k *knowledge) learnDamage(p compare.Pair, name string) {
	if p.Old == nil || statusAlone(p) != compare.Corrupt && (!k.Retimed(p) || k.mayBeEdit(p.Old, name)) {
		return
	}
	bad, good := k.digestOf(p.New), k.digestOf(p.Old)
	_, known := k.history.Damage[string(bad)][string(good)]
	if bad == nil || good == nil || known || bytes.Equal(bad, good) || k.original(p.Old) != nil {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.notes.Damage(history.Damage{Bad: bad, BadSize: p.New.Size, Good: good, Size: p.Old.Size, ModTime: p.Old.ModTime, Name: name})
}

// mayBeEdit reports whether a file has been written in the tree that updates read, if that is
// another. A copy that keeps no times may then hold that edit, which the next update must take.
func (k *knowledge) mayBeEdit(recorded *compare.Item, name string) bool {
	source := k.history.Copies[k.history.Tree.Copy]
	if source == nil || source == k.copy || source.Path == "" {
		return false
	}
	now, err := stat(queue.Job{Path: source.Path + "/" + name})
	return err == nil && !compare.SameTime(recorded.ModTime, now.ModTime)
}

// badSizes returns those of the known damage.
func (k *knowledge) badSizes() (all []int64) {
	for _, originals := range k.history.Damage {
		for _, d := range originals {
			if d.BadSize < 0 {
				d.BadSize = d.Size
			}
			all = append(all, d.BadSize)
		}
	}
	return all
}

const zerosAtOnce = 64 << 10

func (k *knowledge) Blank(i *compare.Item) bool {
	found := k.digestOf(i)
	if found == nil || i.Size <= 0 || i.Size > zerosAtOnce && k.beginsWithData(i) {
		return false
	}
	if sum, known := k.zeros.Load(i.Size); known {
		return bytes.Equal(sum.([]byte), found)
	}
	sum, err := k.hashZeros(i.Size)
	k.job.must(err)
	k.zeros.Store(i.Size, sum)
	return bytes.Equal(sum, found)
}

func (k *knowledge) hashZeros(size int64) ([]byte, error) {
	hash, err := k.by[0].New()
	zeros := make([]byte, min(size, zerosAtOnce))
	for left := size; left > 0 && err == nil; left -= zerosAtOnce {
		if err = context.Cause(k.job.ctx); err == nil {
			_, err = hash.Write(zeros[:min(left, zerosAtOnce)])
		}
	}
	if err != nil {
		return nil, err
	}
	return hash.Sum(nil), nil
}

// beginsWithData spares hashing as many zeros as a large file has bytes. It looks only at
// the version that an item is of.
func (k *knowledge) beginsWithData(i *compare.Item) bool {
	if k.tree == nil {
		return false
	}
	fd, err := longpath.Open(k.tree.path(i.Name), unix.O_RDONLY|unix.O_NONBLOCK)
	if err != nil {
		return false
	}
	file := os.NewFile(uintptr(fd), i.Name)
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() || !info.ModTime().Equal(i.ModTime) {
		return false
	}
	head, _ := io.ReadAll(io.LimitReader(file, zerosAtOnce))
	return len(bytes.Trim(head, "\x00")) > 0
}
