package queue

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
	"golang.org/x/time/rate"
)

// usualFacts are of a file of 64 MiB on ext4, with one algorithm and no options.
func usualFacts() *facts {
	return &facts{
		options: new(Options),
		job:     &Job{Algorithms: make([]*digest.Algorithm, 1)},
		span:    wholeFile,
		stat:    &sysio.FileStat{Kind: unix.S_IFREG, Size: 64 << 20, Links: 1, Allocated: true},
		policy:  &disk.Policy{Ring: true, ExactSizes: true, UniqueInodes: true, Mappable: true, Direct: true},
	}
}

func TestPlans(t *testing.T) {
	type change = func(*facts)
	sized := func(n int64) change { return func(x *facts) { x.stat.Size = n } }
	kind := func(k uint32) change { return func(x *facts) { x.stat.Kind = k } }
	cache := func(c Cache) change { return func(x *facts) { x.options.Cache = c } }
	on := func(p disk.Policy) change { return func(x *facts) { x.policy = &p } }
	after := func(s setback) change { return func(x *facts) { x.setbacks = s } }
	var (
		small    = sized(4096)
		two      = func(x *facts) { x.job.Algorithms = make([]*digest.Algorithm, 2) }
		limited  = func(x *facts) { x.options.Limit = rate.NewLimiter(1, 1) }
		stable   = func(x *facts) { x.options.Stable = true }
		linked   = func(x *facts) { x.stat.Links, x.options.ShareLinks = 2, true }
		noBlocks = func(x *facts) { x.stat.Allocated = false }
		borrowed = func(x *facts) { x.job.File = os.Stdin }
		tail     = func(x *facts) { x.span.from = 1 }
		reader   = func(x *facts) { x.job.Reader = strings.NewReader("") }
		prefixed = func(x *facts) { x.job.Prefix = func(int64) []byte { return nil } }
		marked   = func(x *facts) {
			x.job.Resume, x.options.Checkpoint = Mark{1}, func(string, time.Time, Mark) {}
		}
		nfs  = on(disk.Policy{LatencyBound: true, Direct: true})
		proc = on(disk.Policy{Ring: true})
	)
	const usual, marks = moveWorker | splitTree, resumeMark | saveMarks
	// Each row has the source, whether it is large, the cache, the writers and the techniques.
	for _, c := range []struct {
		name    string
		changes []change
		want    plan
	}{
		{"usual", nil, plan{fromMapping, true, KeepCache, awaitWrite, usual}},
		{"small", []change{small}, plan{fromOffsets, false, KeepCache, ignoreWriters, 0}},
		{"just not large", []change{sized(largeFile)}, plan{fromOffsets, false, KeepCache, ignoreWriters, 0}},
		{"just too short to map", []change{sized(longFile - 1)}, plan{fromOffsets, true, KeepCache, awaitWrite, usual}},
		{"two algorithms", []change{two}, plan{fromOffsets, true, KeepCache, awaitWrite, moveWorker | spreadSinks}},
		{"rate limit", []change{limited}, plan{fromOffsets, true, KeepCache, awaitWrite, moveWorker}},
		{"drop", []change{cache(DropCache)}, plan{fromOffsets, true, DropCache, awaitWrite, moveWorker}},
		{"bypass", []change{cache(BypassCache)}, plan{fromOffsets, true, BypassCache, awaitWrite, moveWorker}},
		{"spare", []change{cache(BypassAndSpareCache)}, plan{fromOffsets, true, BypassAndSpareCache, awaitWrite, moveWorker}},
		{"bypass, empty", []change{cache(BypassCache), stable, sized(0)}, plan{fromOffsets, false, KeepCache, ignoreWriters, 0}},
		{"stable", []change{stable, small}, plan{fromOffsets, false, KeepCache, flushWriters, 0}},
		{"hard links", []change{linked, small}, plan{fromOffsets, false, KeepCache, ignoreWriters, shareLinks}},
		{"hard links on NFS", []change{linked, stable, nfs}, plan{fromOffsets, true, KeepCache, ignoreWriters, usual}},
		{"marks", []change{marked}, plan{fromMapping, true, KeepCache, awaitWrite, usual | marks}},
		{"marks, small", []change{marked, small}, plan{fromOffsets, false, KeepCache, ignoreWriters, 0}},
		{"range", []change{tail, linked, marked}, plan{fromMapping, true, KeepCache, awaitWrite, moveWorker}},
		{"prefix", []change{prefixed, linked}, plan{fromMapping, true, KeepCache, awaitWrite, moveWorker}},
		{"device", []change{kind(unix.S_IFBLK), on(disk.DevicePolicy()), marked, stable}, plan{fromOffsets, true, KeepCache, ignoreWriters, usual}},
		{"/proc", []change{proc, noBlocks, sized(0), cache(DropCache)}, plan{fromPosition, false, DropCache, ignoreWriters, 0}},
		{"/sys", []change{proc, noBlocks, small}, plan{fromPosition, false, KeepCache, ignoreWriters, 0}},
		{"sparse on NFS", []change{nfs, noBlocks}, plan{fromOffsets, true, KeepCache, ignoreWriters, usual}},
		{"open file", []change{borrowed, linked, marked}, plan{fromPosition, true, KeepCache, ignoreWriters, 0}},
		{"pipe", []change{kind(unix.S_IFIFO), two, cache(BypassCache)}, plan{fromPipe, false, KeepCache, ignoreWriters, spreadSinks}},
		{"reader", []change{reader, cache(BypassCache)}, plan{fromReader, false, KeepCache, ignoreWriters, 0}},
		{"after a refused seek", []change{after(seekRefused)}, plan{fromPosition, true, KeepCache, ignoreWriters, 0}},
		{"after its own fault", []change{after(mappingSpoilt)}, plan{fromOffsets, true, KeepCache, awaitWrite, usual}},
		{"after another's fault", []change{after(lanesSpoilt)}, plan{fromMapping, true, KeepCache, awaitWrite, usual}},
		{"after an overwrite", []change{after(overwritten)}, plan{fromOffsets, true, KeepCache, flushWriters, usual}},
	} {
		x := usualFacts()
		for _, change := range c.changes {
			change(x)
		}
		if !canMap {
			c.want.source = min(c.want.source, fromOffsets)
		}
		if got := x.plan(); got != c.want {
			t.Errorf("%s: got %+v, want %+v", c.name, got, c.want)
		}
	}
}

func TestPlansNarrow(t *testing.T) {
	const all = shareLinks | moveWorker | splitTree | spreadSinks | resumeMark | saveMarks
	for name, c := range map[string]struct {
		narrow func(*plan)
		want   plan
	}{
		"hard disk":  {(*plan).onHardDisk, plan{source: fromOffsets, allowed: all &^ (moveWorker | splitTree)}},
		"elsewhere":  {(*plan).hashedElsewhere, plan{source: fromOffsets, allowed: shareLinks}},
		"no offsets": {(*plan).withoutOffsets, plan{source: fromPosition, allowed: shareLinks | spreadSinks | resumeMark}},
	} {
		p := plan{source: fromMapping, allowed: all}
		c.narrow(&p)
		if p != c.want || p.may(spreadSinks) && p.may(saveMarks) {
			t.Errorf("%s: got %+v, want %+v", name, p, c.want)
		}
	}
}
