package cli

import (
	"fmt"
	"io"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/cli/console"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/internal/linux/limits"
	"github.com/kdigest/kdigest/internal/linux/throttle"
	"github.com/kdigest/kdigest/internal/listing"
	"github.com/kdigest/kdigest/queue"
)

// maxKey keeps a mistaken --key-file, such as /dev/zero, from filling memory.
const maxKey = 1 << 20

// An engine is the settings made ready for the queue.
type engine struct {
	backendOf map[string]digest.Backend // by algorithm; "" for the others
	key       []byte
	counters  queue.Stats
	total     atomic.Pointer[func() (int64, bool)] // set if a snapshot gives the sizes
	started   time.Time
}

// configure checks the settings that every command which reads files has, and
// gives the algorithms their key.
func (in *invocation) configure() error {
	if err := in.prepareSummary(); err != nil {
		return err
	}
	if in.io != "" {
		if err := choose(in.io, ioPaths, &in.queue.IO); err != nil {
			return usageError("--io or KDIGEST_IO " + show.Name(in.io) + ": " + err.Error())
		}
	}
	if in.disk != "" {
		if err := choose(in.disk, disks, &in.queue.Disk); err != nil {
			return usageError("--disk or KDIGEST_DISK " + show.Name(in.disk) + ": " + err.Error())
		}
		in.walk.Disk = disk.Kind(in.queue.Disk)
	}
	if err := checkSIMD(); err != nil {
		return err
	}
	if err := in.parseBackends(); err != nil {
		return usageError("--backend or KDIGEST_BACKEND " + show.Name(in.backend) + ": " + err.Error())
	}
	if err := in.readKey(); err != nil {
		return err
	}
	return in.readExcludes()
}

func checkSIMD() error {
	var level int
	if value := os.Getenv("KDIGEST_SIMD"); value != "" {
		if err := choose(value, "avx512|avx2|off", &level); err != nil {
			return fmt.Errorf("KDIGEST_SIMD %s: %w", show.Name(value), err)
		}
	}
	return nil
}

func (in *invocation) parseBackends() error {
	if in.backend == "" {
		return nil
	}
	in.backendOf = map[string]digest.Backend{}
	for _, item := range splitList(in.backend) {
		name, value, named := strings.Cut(item, "=")
		if !named {
			name, value = "", item
		} else if a, err := lookup(name); err != nil {
			return err
		} else {
			name = a.Name()
		}
		var backend digest.Backend
		if err := choose(value, backends, &backend); err != nil {
			return err
		}
		in.backendOf[name] = backend
	}
	return nil
}

func (in *invocation) readKey() error {
	keyed := slices.IndexFunc(in.algorithms, (*digest.Algorithm).NeedsKey)
	switch {
	case in.keyFile == nil && keyed >= 0:
		return usageError(in.algorithms[keyed].Name() + " needs a key: give --key-file FILE")
	case in.keyFile == nil:
		return nil
	case keyed < 0 && len(in.algorithms) > 0:
		return usageError("--key-file needs a keyed algorithm, such as hmac-sha256")
	}
	file, err := os.Open(*in.keyFile)
	if err != nil {
		return err
	}
	defer file.Close()
	if in.key, err = io.ReadAll(io.LimitReader(file, maxKey+1)); err != nil {
		return err
	}
	if len(in.key) > maxKey {
		return fmt.Errorf("%s: the key is longer than the limit of 1 MiB", show.Name(*in.keyFile))
	}
	for i, a := range in.algorithms {
		if a.NeedsKey() {
			if in.algorithms[i], err = a.WithKey(in.key); err != nil {
				return err
			}
		}
	}
	return nil
}

// onBackend puts an algorithm on the back end that was chosen for it.
func (e *engine) onBackend(a *digest.Algorithm) (*digest.Algorithm, error) {
	backend, named := e.backendOf[a.Name()]
	if !named {
		backend = e.backendOf[""]
	}
	return a.On(backend)
}

func (in *invocation) listOptions() listing.Options {
	options := listing.Options{Prefix: listing.NewPrefix(in.stripPrefix)}
	options.Key, options.Prepare, options.Encoding, options.Format = in.key, in.onBackend, in.encoding, in.format
	if len(in.algorithms) > 0 {
		options.Algorithm = in.algorithms[0]
	}
	return options
}

// start begins the clock and the progress line, and returns the queue's options.
// A job of many files is worth setting the runtime up for.
func (in *invocation) start(many bool, watch console.Watch) queue.Options {
	options := in.queue
	if options.Jobs == 0 {
		options.Jobs = runtime.GOMAXPROCS(0)
	}
	if in.limit > 0 {
		options.Limit = throttle.New(in.limit)
	}
	if many {
		tuneRuntime(options.Jobs)
	}
	if options.Cache == queue.BypassCache {
		var once sync.Once
		options.Finished = func(r queue.Result) {
			if r.Cached {
				once.Do(func() {
					in.remark(show.Name(r.Path) + ": cannot bypass the page cache here for certain; what could be dropped from it was, but the medium may not have been read")
				})
			}
		}
	}
	if in.fedByAnother() {
		options.Idle = in.Flush
	}
	options.Stats, in.started = &in.counters, time.Now()
	if watch.Mode = in.progress; in.command != nil {
		watch.Meter = &console.Meter{Started: in.started, Total: in.totalBytes, Done: func() (files, bytes int64) {
			counts := in.counters.Counts()
			return counts.Files, counts.Bytes
		}}
	}
	in.Watch(watch)
	return options
}

func (e *engine) expectBytes(total func() (int64, bool)) { e.total.Store(&total) }

func (e *engine) totalBytes() (bytes int64, known bool) {
	if total := e.total.Load(); total != nil {
		if bytes, known = (*total)(); known {
			return bytes, true
		}
	}
	return e.counters.TotalBytes()
}

// fedByAnother reports whether the names come from a program that may be waiting for
// each answer before it sends the next.
func (in *invocation) fedByAnother() bool {
	isStream := func(name string) bool {
		info, err := os.Stat(name)
		return name == "-" || err == nil && !info.Mode().IsRegular() && !info.IsDir()
	}
	return in.check && len(in.operands) == 1 && isStream(in.operands[0]) ||
		slices.ContainsFunc(in.nameFiles, func(f nameFile) bool { return isStream(f.path) })
}

func tuneRuntime(jobs int) {
	if limits.FewThreads() {
		runtime.GOMAXPROCS(1)
		return
	}
	// A worker that shared its P with the walk or the output would stall both.
	runtime.GOMAXPROCS(limits.Cores(jobs) + 2)
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(200)
	}
}

func (in *invocation) printStats() {
	if !in.stats || in.started.IsZero() {
		return
	}
	c, elapsed := in.counters.Counts(), time.Since(in.started).Seconds()
	in.Say(fmt.Sprintf("%s, %d bytes in %.3f s, %s/s; back end %s; I/O %s, %s in %s",
		show.Count(c.Files, "file"), c.Bytes, elapsed, console.Bytes(float64(c.Bytes)/elapsed),
		used(c.CPU, "cpu", c.Kernel, "kernel"), used(c.Uring, "uring", c.Sync, "sync"),
		show.Count(c.Operations, "operation"), show.Count(c.Calls, "system call")))
}

func used(a bool, nameA string, b bool, nameB string) string {
	switch {
	case a && b:
		return nameA + " and " + nameB
	case a:
		return nameA
	case b:
		return nameB
	}
	return "none"
}
