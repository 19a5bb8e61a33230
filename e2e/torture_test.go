package e2e

import (
	"crypto/md5"
	"crypto/sha1"
	"crypto/sha256"
	"crypto/sha512"
	"encoding/hex"
	"encoding/json"
	"flag"
	"fmt"
	"hash"
	"hash/crc32"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/kdigest/kdigest/internal/kerneltest"
	"golang.org/x/sys/unix"
	"lukechampine.com/blake3"
)

var (
	tortureSeed  = flag.Uint64("torture.seed", 1, "the seed of the first tree")
	tortureTrees = flag.Uint64("torture.trees", 3, "how many trees to torture")
)

const (
	runsPerTree = 10
	mappable    = 3 << 20 // long enough to be hashed through a mapping
)

// oracles share no code with the lanes, the queue or the kernel.
var oracles = map[string]func() hash.Hash{
	"md5": md5.New, "sha1": sha1.New, "sha224": sha256.New224, "sha256": sha256.New, "sha384": sha512.New384, "sha512": sha512.New,
	"crc32": func() hash.Hash { return crc32.NewIEEE() }, "blake3": func() hash.Hash { return blake3.New(32, nil) },
}

// A victim is a file, and what a run may say of it.
type victim struct {
	content []byte
	fate    string // what is done to it during runs, if anything
	other   []byte // the content that it may have instead
	broken  bool   // it must give an error
	sums    map[version]string
}

type version struct {
	algorithm string
	other     bool
}

// sum returns the oracle's digest of one of the contents.
func (v *victim) sum(algorithm string, other bool) string {
	key := version{algorithm, other}
	if v.sums[key] == "" {
		h := oracles[algorithm]()
		h.Write(v.version(other))
		if v.sums == nil {
			v.sums = map[version]string{}
		}
		v.sums[key] = hex.EncodeToString(h.Sum(nil))
	}
	return v.sums[key]
}

func (v *victim) version(other bool) []byte {
	if other {
		return v.other
	}
	return v.content
}

// A torture is a random tree.
type torture struct {
	place
	random  *rand.Rand
	victims map[string]*victim
	totals  map[string]int
}

func TestTorture(t *testing.T) {
	totals := map[string]int{}
	for seed := *tortureSeed; seed < *tortureSeed+*tortureTrees; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			x := torture{newPlace(t), rand.New(rand.NewPCG(seed, 0)), map[string]*victim{}, totals}
			x.grow()
			for range runsPerTree {
				x.run()
			}
		})
	}
	if flag.Lookup("torture.trees").Value.String() != flag.Lookup("torture.trees").DefValue {
		for _, what := range slices.Sorted(maps.Keys(totals)) {
			fmt.Printf("%9d  %s\n", totals[what], what)
		}
	}
	kerneltest.NeedRoot(t) // without it, the runs had no FUSE, no other user and no limit on threads
}

func (x torture) content() []byte {
	most := pick(x.random, 1, 200, 200, 5000, 5000, 5000, 70_000, 70_000, 600_000)
	if x.random.IntN(60) == 0 && !kerneltest.InGuest() {
		most = 11 << 20
	}
	size := x.random.IntN(most)
	if x.random.IntN(5) == 0 {
		size &^= pick(x.random, 63, 4095, 32<<10-1)
	}
	return noise()[x.random.IntN(1<<20):][:size]
}

func (x torture) grow() {
	dirs := []string{"tree/"}
	for i := range 1 + x.random.IntN(pick(x.random, 5, 60, 300)) {
		if x.random.IntN(8) == 0 {
			dirs = append(dirs, pick(x.random, dirs...)+"d"+oddName(x.random, i)+"/")
		}
		name, v := pick(x.random, dirs...)+oddName(x.random, i), &victim{content: x.content()}
		if x.random.IntN(10) == 0 {
			v.fate, v.other = pick(x.random, "rewritten", "truncated", "deleted", "swapped for a FIFO"), x.content()
		}
		if v.fate == "truncated" { // within one read, Linux itself may deliver zeros
			v.content = noise()[:pick(x.random, 600_000, mappable)+min(len(v.content), 600_000)]
			v.other = v.content[:len(v.content)/3]
		}
		x.victims[name] = v
		x.write(name, v.content)
	}
	if !kerneltest.InGuest() { // so that every tree has one
		x.victims["tree/mapped"] = &victim{content: noise()[:mappable], fate: "truncated", other: noise()[:1+x.random.IntN(mappable-1)]}
		x.write("tree/mapped", noise()[:mappable])
	}
	check(x, unix.Mkfifo(x.path("tree/fifo"), 0o666))
	check(x, os.Symlink(".", x.path("tree/loop")))
	if os.Geteuid() != 0 {
		return
	}
	files := map[string]*fuseFile{}
	for i := range 6 {
		f := &fuseFile{content: x.content()}
		f.content = f.content[:min(len(f.content), 400_000)]
		if f.size = len(f.content); i%2 == 0 {
			f.most = pick(x.random, 1000, 4096, 40_000)
			f.size = pick(x.random, f.size, 0, f.most, f.size+5000)
		}
		if i >= 4 && len(f.content) > 1 {
			f.badAt = 1 + x.random.IntN(len(f.content)-1)
		}
		files[fmt.Sprint(i)], x.victims[fmt.Sprint("tree/fuse/", i)] = f, &victim{content: f.content, broken: f.badAt > 0}
	}
	x.mount("tree/fuse", files)
}

// meddle takes each doomed file to its fate and back, until it is told to stop.
func (x torture) meddle(stop <-chan struct{}) {
	put := func(path string, content []byte) {
		os.WriteFile(x.path("spare"), content, 0o644)
		os.Rename(x.path("spare"), path)
	}
	for {
		for _, back := range []bool{false, true} {
			for name, v := range x.victims {
				switch path := x.path(name); {
				case v.fate == "":
				case back:
					put(path, v.content)
				case v.fate == "rewritten":
					put(path, v.other)
				case v.fate == "truncated":
					os.Truncate(path, int64(len(v.other)))
				case v.fate == "deleted":
					os.Remove(path)
				default:
					unix.Mkfifo(x.path("spare"), 0o666)
					os.Rename(x.path("spare"), path)
				}
			}
			time.Sleep(time.Millisecond)
		}
		select {
		case <-stop:
			return
		default:
		}
	}
}

// storm sends signals that must make no difference.
func storm(c *process, stop <-chan struct{}) {
	for {
		select {
		case <-stop:
			return
		case <-time.After(200 * time.Microsecond):
			for _, signal := range []unix.Signal{unix.SIGURG, unix.SIGWINCH, unix.SIGCHLD, unix.SIGCONT} {
				c.Process.Signal(signal)
			}
		}
	}
}

func (x torture) run() {
	r := x.random
	note := func(what string) string { x.totals["runs with "+what]++; return what }
	sometimes := func(to *[]string, choices ...string) bool {
		if r.IntN(3) > 0 {
			return false
		}
		*to = append(*to, note(pick(r, choices...)))
		return true
	}
	names := slices.Sorted(maps.Keys(oracles))
	algorithms := slices.Compact([]string{pick(r, names...), pick(r, names...)})
	algorithms = algorithms[:1+r.IntN(3)/2*(len(algorithms)-1)]
	args := []string{"kdigest", strings.Join(algorithms, ","), "-r", "tree", "--json", pick(r, "-j1", "-j2", "-j2", "-j5")}
	env, limits := []string{note("KDIGEST_SIMD=" + pick(r, "avx512", "avx2", "off"))}, []string{"confine"}
	if kerneltest.HasAFALG() && r.IntN(4) > 0 {
		args = append(args, note("--backend=kernel")+",blake3=cpu")
		x.totals["runs on AF_ALG"]++
	}
	if !sometimes(&limits, "io_uring_setup=1", "io_uring_setup=38", "io_uring_setup=12", "io_uring_enter=1") {
		sometimes(&args, "--io=sync")
	}
	sometimes(&args, "--depth=1", "--depth=7", "--depth=500")
	sometimes(&args, "--cache=drop", "--cache=bypass")
	sometimes(&env, "GOGC=1")
	sometimes(&args, "--disk=hdd")
	sometimes(&limits, "nofile=16", "nofile=24", "nofile=64")
	sometimes(&limits, "memlock=0", "memlock=8192")
	if os.Geteuid() == 0 && sometimes(&limits, "uid=54321") {
		sometimes(&limits, "nproc=20")
	}

	c := x.command(append(limits, args...)...)
	c.Env = append(os.Environ(), env...)
	var helpers sync.WaitGroup
	stop, meddling := make(chan struct{}), r.IntN(2) == 0
	if meddling {
		note("files changing")
		helpers.Go(func() { x.meddle(stop) })
	}
	if c.start(); r.IntN(3) == 0 {
		note("a signal storm")
		helpers.Go(func() { storm(c, stop) })
	}
	defer helpers.Wait()
	defer close(stop)
	o := c.wait()
	if problem := x.judge(o, algorithms, meddling); problem != "" {
		x.Fatalf("%s %q, meddling %t: %s\nstatus %d: %.3000s", env, c.Args, meddling, problem, o.status, o.stderr)
	}
	x.totals["runs"]++
}

// judge returns what is wrong with a run's results, or "".
func (x torture) judge(o outcome, algorithms []string, meddling bool) string {
	unseen, last, status := maps.Clone(x.victims), "", 0
	for line := range strings.Lines(o.stdout) {
		var got struct {
			Path, Error string
			Exact       []byte `json:"path_base64"`
			Size        int
			Digests     map[string]string
		}
		if err := json.Unmarshal([]byte(line), &got); err != nil {
			return err.Error()
		}
		if got.Exact != nil {
			got.Path = string(got.Exact)
		}
		v := unseen[got.Path]
		if v == nil || got.Path <= last {
			return "out of place: " + line
		}
		delete(unseen, got.Path)
		last = got.Path
		is := func(other bool) bool {
			return got.Size == len(v.version(other)) && !slices.ContainsFunc(algorithms, func(name string) bool { return got.Digests[name] != v.sum(name, other) })
		}
		switch doomed := meddling && v.fate != ""; {
		case got.Error != "" && (v.broken || doomed && v.fate != "rewritten"):
			status = 1
			x.totals["errors rightly reported"]++
		case got.Error != "" || v.broken:
			return "wrong verdict: " + line
		case is(false), doomed && (v.fate == "rewritten" || v.fate == "truncated") && is(true):
			x.totals["files with the right digests"]++
			x.totals["kB hashed"] += got.Size / 1000
		default:
			return "WRONG DIGEST: " + line + v.fate
		}
	}
	for name, v := range unseen {
		if !meddling || v.fate == "" || v.fate == "truncated" {
			return fmt.Sprintf("nothing was said of %q", name)
		}
	}
	if o.status != status {
		return fmt.Sprint("the status should be ", status)
	}
	return ""
}
