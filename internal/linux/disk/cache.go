package disk

import (
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Range is a run of bytes in a file.
type Range struct{ Start, End int64 }

// A Scope is the range that is to be read of a file of some size. It starts on a page.
type Scope struct {
	Range
	Size int64
}

// Whole returns the scope of all of a file.
func Whole(size int64) Scope { return Scope{Range{0, size}, size} }

// Uncached returns what of a scope is not in the page cache.
// Where the kernel will not tell, the answer is all of it.
func Uncached(fd int, of Scope) []Range {
	if ranges, known := residency(fd, of); known {
		return ranges
	}
	return []Range{of.Range}
}

// filtered reports whether a seccomp filter is in force. systemd's @system-service
// kills a process that calls mincore, and there is no asking a filter first.
var filtered = sync.OnceValue(func() bool {
	mode, _ := unix.PrctlRetInt(unix.PR_GET_SECCOMP, 0, 0, 0, 0)
	return mode > 0
})

func residency(fd int, of Scope) (uncached []Range, known bool) {
	if filtered() {
		return nil, false
	}
	const window = 256 << 20
	page := int64(os.Getpagesize())
	resident := make([]byte, (min(of.End-of.Start, window)+page-1)/page)
	for start := of.Start; start < of.End; start += window {
		length := min(window, of.End-start)
		if !mincore(fd, start, int(length), resident) {
			return nil, false
		}
		for i, state := range resident[:(length+page-1)/page] {
			switch at := start + int64(i)*page; {
			case state&1 != 0:
			case len(uncached) > 0 && uncached[len(uncached)-1].End == at:
				uncached[len(uncached)-1].End += page
			default:
				uncached = append(uncached, Range{at, at + page})
			}
		}
	}
	return uncached, len(uncached) > 0 || tellsTruth(fd, of.Size)
}

// tellsTruth asks about a page far past the end, which cannot be cached. To those who
// neither own a file nor may write it, mincore says that every page is.
func tellsTruth(fd int, size int64) bool {
	const far = 1 << 30
	var state [1]byte
	return mincore(fd, size/far*far+2*far, 1, state[:]) && state[0]&1 == 0
}

func mincore(fd int, start int64, length int, resident []byte) bool {
	mapping, err := unix.Mmap(fd, start, length, unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return false
	}
	defer unix.Munmap(mapping)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapping[0])), uintptr(length), uintptr(unsafe.Pointer(&resident[0])))
	return errno == 0
}

// Evict drops from the page cache what lies in the ranges before an offset, and
// returns the ranges that reach past it.
func Evict(fd int, ranges []Range, before int64) []Range {
	for len(ranges) > 0 && ranges[0].Start < before {
		r := ranges[0]
		unix.Fadvise(fd, r.Start, min(r.End, before)-r.Start, unix.FADV_DONTNEED)
		if r.End > before {
			break // keeping its start: a large folio goes only when wholly covered
		}
		ranges = ranges[1:]
	}
	return ranges
}
