package queue

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"testing"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/kerneltest"
	"github.com/kdigest/kdigest/internal/linux/disk"
	"github.com/kdigest/kdigest/queue/internal/sysio"
	"golang.org/x/sys/unix"
)

func TestRefusedCallsNeverBecomeDigests(t *testing.T) {
	c := newCorpus(t, 10, 70_000, 0, 2<<20, 4097, 300_000)
	eachSetup(t, func(s setup) {
		defer checkNoLeak(s.T)()
		for _, call := range []string{"setFlag", "accept", "mapMemory", "mapFile"} {
			for _, s.Cache = range []Cache{KeepCache, BypassCache} {
				k := &fakeKernel{refuse: func(name string) bool { return name == call }}
				s.kernel = k
				for i, r := range s.run(Files(c.paths, s.algorithms("md5")...)) {
					if r.Err == nil {
						s.expect(r, c.contents[i])
					}
					if call == "setFlag" && s.Cache == BypassCache && r.Size > 0 && !r.Cached {
						s.Errorf("%s is said to have come from the medium, without O_DIRECT", r.Path)
					}
				}
			}
		}
	})
}

func TestReadsThatTheFileRefuses(t *testing.T) {
	c := newCorpus(t, 100_000, 5)
	for name, refuse := range map[string]func(*sysio.Op) unix.Errno{
		"it cannot seek":                       func(o *sysio.Op) unix.Errno { return errnoIf(o.Offset >= 0, unix.ESPIPE) },
		"the ring is always told to try again": func(o *sysio.Op) unix.Errno { return errnoIf(!o.Plain, unix.EAGAIN) },
		"O_DIRECT is refused":                  func(o *sysio.Op) unix.Errno { return errnoIf(o.Flags&unix.O_DIRECT != 0, unix.EINVAL) },
	} {
		for _, cache := range []Cache{KeepCache, BypassCache} {
			s := setup{t, Options{Cache: cache}, digest.CPU}
			s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
				if errno := refuse(o); o.Kind == sysio.OpRead && errno != 0 {
					return -int(errno)
				}
				return sysio.Perform(o)
			})
			for i, r := range s.run(Files(c.paths, onCPU(t, "md5"))) {
				if !r.isOf(c.contents[i]) {
					t.Errorf("%s: got %x and %v", name, r.Digests, r.Err)
				}
			}
		}
	}
}

func errnoIf(applies bool, errno unix.Errno) unix.Errno {
	if applies {
		return errno
	}
	return 0
}

// A ring read from the position may not move it, and the ring opens a drive that has no medium.
func TestWhatTheRingMustNotDo(t *testing.T) {
	c := newCorpus(t, 70_000)
	device := kerneltest.LoopDevice(t, c.paths[0])
	borrowed, err := os.Open(c.paths[0])
	check(t, err)
	defer borrowed.Close()
	s, opened := setup{t, Options{Jobs: 1, Depth: 1}, digest.CPU}, false
	s.wrap = func(real sysio.System) sysio.System {
		return tap{real, func(o *sysio.Op) {
			if o.Kind == sysio.OpRead && o.Offset < 0 && !o.Plain {
				t.Error("the ring read from a file's position")
			}
			opened = opened || o.Kind == sysio.OpOpen && o.Plain && o.Flags&unix.O_NONBLOCK == 0
		}}
	}
	a := s.algorithms("md5")
	results := s.run(slices.Values([]Job{{File: borrowed, Algorithms: a}, {Path: device, Algorithms: a}}))
	s.expect(results[0], c.contents[0])
	if s.expect(results[1], c.contents[0][:70_000&^511]); !opened {
		t.Error("the device was not opened as open(2) does")
	}
}

func TestDeviceThatShrinks(t *testing.T) {
	c := newCorpus(t, 2<<20)
	device := kerneltest.LoopDevice(t, c.paths[0])
	s := setup{t, Options{}, digest.CPU}
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		if o.Kind == sysio.OpRead && o.Offset == 0 {
			if err := errors.Join(os.Truncate(c.paths[0], 1<<20), unix.IoctlSetInt(o.FD, unix.LOOP_SET_CAPACITY, 0)); err != nil {
				t.Error(err)
			}
		}
		return sysio.Perform(o)
	})
	if r := s.hash(device)[0]; !errors.Is(r.Err, errDeviceShrank) {
		t.Errorf("got %x of %d bytes, and %v", r.Digests, r.Size, r.Err)
	}
}

func TestBypassSaysWhenItCannot(t *testing.T) {
	c := newCorpus(t, 5000)
	pipe, writer, err := os.Pipe()
	check(t, err)
	defer pipe.Close()
	writer.Write(c.contents[0])
	writer.Close()
	unknown := &fakeKernel{judge: func(p *disk.Policy) { *p = disk.Policy{Direct: true} }}
	s := setup{t, Options{Cache: BypassCache, kernel: unknown}, digest.CPU}
	a := s.algorithms("md5")
	for _, r := range s.run(slices.Values([]Job{{File: pipe, Algorithms: a}, {Path: c.paths[0], Algorithms: a}})) {
		if s.expect(r, c.contents[0]); !r.Cached {
			t.Errorf("%q is said to have come from the medium", r.Path)
		}
	}
}

func TestDropWithoutDirectReads(t *testing.T) {
	c := newCorpus(t, 5000, hugeFile+largeFile)
	needDisk(t, c)
	s := setup{t, Options{Cache: DropCache, kernel: &fakeKernel{judge: func(p *disk.Policy) { p.Direct = false }}}, digest.CPU}
	s.expectAll(c, s.run(Files(c.paths, onCPU(t, "crc32"))))
	for i, path := range c.paths {
		if left := uncached(t, path); len(left) != 1 || left[0].Start != 0 || left[0].End < int64(len(c.contents[i])) {
			t.Errorf("file %d: only %v is uncached", i, left)
		}
	}
}

func TestVolumesShareTheirHardDisk(t *testing.T) {
	var s sharedFiles
	if first := s.hardDisk("sda"); first == nil || first != s.hardDisk("sda") || first == s.hardDisk("sdb") || s.hardDisk("") != nil {
		t.Errorf("the disks are %v", s.hardDisks)
	}
	mount := s.volume(volumeID{7, unix.S_IFREG}, func() disk.Policy { return disk.Policy{} })
	if device := s.volume(volumeID{7, unix.S_IFBLK}, disk.DevicePolicy); mount.Ring || !device.Ring {
		t.Error("a device and its FUSE mount have one policy")
	}
}
