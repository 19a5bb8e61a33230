package copying

import (
	"errors"
	"strings"

	"github.com/kdigest/kdigest/internal/job/proved"
	"github.com/kdigest/kdigest/internal/walk"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/meta"
	"golang.org/x/sys/unix"
)

// This file takes a task as far as a finished draft.

var errUnwanted = errors.New("the draft is not wanted")

// rescueName is what a file is called that is not what its list says.
func rescueName(base string) string {
	const suffix = ".corrupt"
	if room := unix.NAME_MAX - len(suffix); len(base) > room {
		base = strings.ToValidUTF8(base[:room], "")
	}
	return base + suffix
}

func (d *destination) write(t *task) {
	defer t.written.Done()
	going := t.step == commit && t.err == nil
	if going && t.IsFile() && !t.in.had(t.base) && (t.whole != nil || t.stream != nil) {
		d.during(func() {
			t.draft = d.create(t)
			t.draft.Write(t.whole)
		})
	}
	complete := d.receive(t)
	t.read.Wait()
	if t.corrupt {
		t.base = rescueName(t.base)
	}
	d.during(func() {
		if t.draft != nil && (!complete || t.reading.Err != nil || t.in.had(t.base)) {
			t.draft.Fail(errUnwanted)
			t.draft = nil
		}
		switch {
		case t.reading.Err != nil:
			t.step = skip
		case t.step == skip || t.err != nil:
		case t.in.had(t.base):
			t.step, t.present = commit, true
			t.err = d.compareExisting(t)
		case t.step == link:
		case !t.IsFile():
			t.draft = d.createOther(t)
		case t.draft == nil:
			t.step = rewrite
		default:
			t.draft.SetName(t.base)
			d.finishDraft(t)
		}
	})
}

// receive takes all of a task's content, whether or not there is a draft for it.
func (d *destination) receive(t *task) (complete bool) {
	s := t.stream
	if t.content = (content{}); s == nil {
		return true
	}
	for c := range s.chunks {
		if t.draft != nil {
			d.during(func() { t.draft.Write(c.data) })
		}
		c.release()
	}
	return !s.cut
}

func (d *destination) create(t *task) *proved.Draft {
	draft := t.in.dir.Create(t.base)
	draft.Dense = !t.sparse
	draft.Expect(t.Size)
	return draft
}

func (d *destination) finishDraft(t *task) {
	t.draft.Finish(proved.Want{Metadata: d.metadata(t.entry), Algorithm: d.Algorithm, Digest: t.reading.Digests[0]})
}

func (d *destination) createOther(t *task) *proved.Draft {
	if t.Kind == manifest.Link {
		return t.in.dir.Symlink(t.base, t.Target, d.metadata(t.entry))
	}
	return t.in.dir.Mknod(t.base, d.metadata(t.entry))
}

// rewrite makes a draft without the pass's help.
func (d *destination) rewrite(t *task) {
	if t.step = commit; !t.IsFile() {
		t.draft = d.createOther(t)
		return
	}
	if t.draft = d.create(t); t.draft.Err() == nil {
		t.draft.Fail(d.reread(t.entry, t.draft))
	}
	d.finishDraft(t)
}

// compareExisting returns errConflict unless what has the name may be the entry. For a file, the
// proof then decides. A hard link to the source's own file is no copy of it.
func (d *destination) compareExisting(t *task) error {
	var st unix.Stat_t
	dir := t.in.dir
	if err := unix.Fstatat(dir.Fd(), t.base, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	same := false
	switch kind := walk.KindOf(st.Mode); {
	case t.IsFile():
		isSource := idOf(&st) == t.id && versionOf(&st) == t.Version
		if same = kind == walk.File && st.Size == t.reading.Size && !isSource; same {
			t.draft = dir.Existing(t.base, st.Size, d.Algorithm, t.reading.Digests[0])
		}
	case t.Kind == manifest.Link && kind == walk.Link:
		target := make([]byte, len(t.Target)+1)
		n, err := unix.Readlinkat(dir.Fd(), t.base, target)
		if err != nil {
			return err
		}
		same = string(target[:n]) == t.Target
	case t.Special:
		sameDevice := t.meta.Known&meta.Device == 0 || uint64(st.Rdev) == unix.Mkdev(t.meta.Major, t.meta.Minor)
		same = st.Mode&unix.S_IFMT == proved.NodeType(t.meta.Node) && sameDevice
	}
	if !same {
		return errConflict
	}
	return nil
}
