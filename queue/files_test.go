package queue

import (
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

func rewrite(t testing.TB, path string, content []byte) {
	if err := os.WriteFile(path, content, 0o644); err != nil {
		t.Error(err)
	}
}

func modTime(t testing.TB, path string) time.Time {
	info, err := os.Stat(path)
	check(t, err)
	return info.ModTime()
}

func TestLengthsAroundEveryEdge(t *testing.T) {
	var sizes []int
	for n := range 260 {
		sizes = append(sizes, n)
	}
	for _, edge := range []int{4096, smallChunk, 2 * smallChunk, bigChunk, bigChunk + smallChunk, longFile} {
		sizes = append(sizes, edge-9, edge-1, edge, edge+1)
	}
	c := newCorpus(t, sizes...)
	eachSetup(t, func(s setup) {
		algorithms := s.algorithms("sha1", "md5", "sha224", "sha512", "crc32c", "xxh64")
		s.expectAll(c, s.run(Files(c.paths, algorithms...)))
		for i := 260; i < len(sizes); i++ { // alone, a file gets other buffers
			s.expect(s.run(Files(c.paths[i:i+1], algorithms[0]))[0], c.contents[i])
		}
	})
}

func TestUnevenColdFiles(t *testing.T) {
	var sizes []int
	for i := range scaled(20) {
		sizes = append(sizes, 1000+i*13%20*200_001)
	}
	c := newCorpus(t, sizes...)
	eachSetup(t, func(s setup) {
		c.evict(s) // so that reads complete out of order
		s.expectAll(c, s.hash(c.paths...))
	})
}

func TestLengthsPast32Bits(t *testing.T) {
	if testing.Short() || kerneltest.InGuest() {
		t.Skip("SKIPPED: too long for a short or emulated run")
	}
	// From md5sum and sha1sum, of that many zeros.
	for _, c := range []struct {
		size            int64
		algorithm, want string
	}{
		{1<<29 + 1, "md5", "ea3b62c6b93cb3625a1fd76777985f5a"},
		{1<<32 + 1, "sha1", "e7d747b75f76e0e41e83b75bce4642816136304f"},
	} {
		if c.size > 1<<32 && os.Getenv("CI") == "" {
			t.Skip("SKIPPED: 4 GiB is too long for a short or emulated run, or one without CI=1")
		}
		path := filepath.Join(t.TempDir(), "sparse")
		rewrite(t, path, nil)
		check(t, os.Truncate(path, c.size))
		for _, r := range (setup{T: t, Options: Options{Jobs: 1, Cache: DropCache}}).run(Files([]string{path, path}, digest.Builtin(c.algorithm))) {
			if r.Err != nil || r.Size != c.size || hex.EncodeToString(r.Digests[0]) != c.want {
				t.Errorf("%d bytes: got %x of %d, error %v", c.size, r.Digests, r.Size, r.Err)
			}
		}
	}
}

func TestFilesWhoseSizesMislead(t *testing.T) {
	// Size 0; size 4096 with a few bytes; many short reads.
	paths := []string{"/proc/version", "/sys/devices/system/cpu/possible", "/proc/kallsyms", os.DevNull}
	if kerneltest.InGuest() {
		paths[2] = "/proc/iomem"
	}
	paths = slices.DeleteFunc(paths, func(path string) bool { return unix.Access(path, unix.R_OK) != nil })
	eachSetup(t, func(s setup) {
		for _, path := range paths {
			// The kernel's own files may change, but not every time.
			settled := false
			for try := 0; try < 5 && !settled; try++ {
				content, err := os.ReadFile(path)
				check(s, err)
				settled = s.hash(os.DevNull, path)[1].isOf(content)
			}
			if !settled {
				s.Errorf("wrong digest of %s", path)
			}
		}
	})
}

func TestBlockDevice(t *testing.T) {
	c := newCorpus(t, 3<<20+512)
	device := kerneltest.LoopDevice(t, c.paths[0])
	eachSetup(t, func(s setup) {
		for s.Cache = range BypassCache + 1 {
			s.expect(s.hash(device)[0], c.contents[0])
		}
	})
}

func makeFIFO(t testing.TB) string {
	path := filepath.Join(t.TempDir(), "fifo")
	check(t, unix.Mkfifo(path, 0o600))
	return path
}

func TestFIFOWhoseWriterComesLate(t *testing.T) {
	c := newCorpus(t, 300_000, 5)
	eachSetup(t, func(s setup) {
		fifo, next := makeFIFO(s), make(chan bool, 2)
		s.Finished = func(Result) { next <- true }
		go func() {
			for _, content := range c.contents {
				time.Sleep(50 * time.Millisecond)
				rewrite(s, fifo, content)
				<-next
			}
		}()
		for i, r := range s.hash(fifo, fifo) {
			s.expect(r, c.contents[i])
		}
	})
}

func TestOpenFiles(t *testing.T) {
	c := newCorpus(t, 700_000)
	eachSetup(t, func(s setup) {
		file, err := os.Open(c.paths[0])
		check(s, err)
		defer file.Close()
		file.Seek(1001, io.SeekStart)
		pipe, writer, err := os.Pipe()
		check(s, err)
		defer pipe.Close()
		go func() {
			io.Copy(writer, bytes.NewReader(c.contents[0]))
			writer.Close()
		}()
		a := s.algorithms("sha1")
		results := s.run(slices.Values([]Job{{File: file, Algorithms: a}, {File: file, Algorithms: a}, {File: pipe, Algorithms: a}}))
		s.expect(results[0], c.contents[0][1001:])
		s.expect(results[1], nil)
		s.expect(results[2], c.contents[0])
	})
}

func TestErrorsKeepTheirPlace(t *testing.T) {
	c, fifo := newCorpus(t, 10), makeFIFO(t)
	link := c.paths[0] + ".link"
	check(t, os.Symlink(c.paths[0], link))
	eachSetup(t, func(s setup) {
		a := s.algorithms("md5")
		cases := []struct {
			Job
			want error
		}{
			{Job{Path: fifo + ".absent"}, unix.ENOENT},
			{Job{Path: ""}, unix.ENOENT},
			{Job{Path: c.paths[0] + "\x00more"}, unix.EINVAL},
			{Job{Path: filepath.Dir(fifo)}, unix.EISDIR},
			{Job{Path: "/proc/self/mem"}, unix.EIO},
			{Job{Path: fifo, Accept: StoredFile}, ErrKind},
			{Job{Path: "/dev/zero", Accept: RegularFile}, ErrKind},
			{Job{Path: link, Accept: RegularOnly}, unix.ELOOP},
			{Job{Path: link, Accept: RegularFile}, nil},
		}
		var jobs []Job
		for _, c := range cases {
			c.Algorithms = a
			jobs = append(jobs, c.Job)
		}
		for i, r := range s.run(slices.Values(jobs)) {
			if !errors.Is(r.Err, cases[i].want) || (r.Err == nil) == (r.Digests == nil) {
				s.Errorf("%q: got %x and %v, want %v", r.Path, r.Digests, r.Err, cases[i].want)
			}
		}
	})
}

func TestPathPastPathMax(t *testing.T) {
	dir := t.TempDir()
	root, err := os.OpenRoot(dir)
	check(t, err)
	defer root.Close()
	deep := strings.Repeat(strings.Repeat("d", 200)+"/", 45)
	check(t, root.MkdirAll(deep, 0o777))
	check(t, root.WriteFile(deep+"\xff\n", []byte("abc"), 0o666))
	eachSetup(t, func(s setup) { s.expect(s.hash(dir + "/" + deep + "\xff\n")[0], []byte("abc")) })
}

func TestHardLinksAreReadOnce(t *testing.T) {
	c := newCorpus(t, 400_000)
	for i := range 9 {
		c.paths, c.contents = append(c.paths, fmt.Sprint(c.paths[0], ".", i)), append(c.contents, c.contents[0])
		check(t, os.Link(c.paths[0], c.paths[i+1]))
	}
	eachSetup(t, func(s setup) {
		s.ShareLinks, s.Stats = true, new(Stats)
		if s.expectAll(c, s.hash(c.paths...)); s.Stats.Counts().Bytes != 400_000 {
			s.Errorf("read %d bytes", s.Stats.Counts().Bytes)
		}
	})
}

func uncached(t testing.TB, path string) []disk.Range {
	f, err := os.Open(path)
	check(t, err)
	defer f.Close()
	st, _ := sysio.StatOf(int(f.Fd()))
	return disk.Uncached(int(f.Fd()), disk.Whole(st.Size))
}

func needDisk(t *testing.T, c corpus) {
	if c.evict(t); len(uncached(t, c.paths[0])) == 0 {
		kerneltest.Need(t, "TMPDIR on a disk", errors.New("its files stay in memory"))
	}
}

func TestCacheIsLeftAsFound(t *testing.T) {
	c := newCorpus(t, 3<<20+5, 1, 4096, 5000, smallChunk, bigChunk+4096, 0)
	needDisk(t, c)
	eachSetup(t, func(s setup) {
		for _, s.Cache = range []Cache{DropCache, BypassCache} {
			c.evict(s)
			os.ReadFile(c.paths[3])
			f, err := os.Open(c.paths[0])
			check(s, err)
			unix.Fadvise(int(f.Fd()), 0, 0, unix.FADV_RANDOM)
			f.ReadAt(make([]byte, 8192), 1<<20)
			f.Close()
			var before [][]disk.Range
			for _, path := range c.paths {
				before = append(before, uncached(s, path))
			}
			s.expectAll(c, s.hash(c.paths...))
			for i, path := range c.paths {
				if after := uncached(s, path); !slices.Equal(before[i], after) {
					s.Errorf("mode %d, file %d: uncached were %v, and are %v", s.Cache, i, before[i], after)
				}
			}
		}
	})
}

func TestBypassReadsTheMedium(t *testing.T) {
	c := newCorpus(t, 8192, 8192)
	device := kerneltest.LoopDevice(t, c.paths[0])
	held, err := os.Open(device) // the last close would empty its cache
	check(t, err)
	defer held.Close()
	io.Copy(io.Discard, held)
	medium, err := os.OpenFile(c.paths[0], os.O_WRONLY, 0)
	check(t, err)
	defer medium.Close()
	medium.Write(c.contents[1])
	eachSetup(t, func(s setup) {
		s.expect(s.hash(device)[0], c.contents[0])
		s.Cache = BypassCache
		r := s.hash(device)[0]
		if s.expect(r, c.contents[1]); r.Cached {
			s.Error("it could not bypass the cache")
		}
	})
}
