package disk

import (
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Range is a run of bytes in a file.
type Range struct{ Start, End int64 }

// Uncached returns the parts of a file that are not in the page cache. The kernel
// tells only the owner and root; for others the answer is the whole file.
func Uncached(fd int, size int64, owner uint32) []Range {
	if euid := os.Geteuid(); euid != 0 && uint32(euid) != owner {
		return []Range{{0, size}}
	}
	const window = 256 << 20
	var ranges []Range
	page := int64(os.Getpagesize())
	resident := make([]byte, (min(size, window)+page-1)/page)
	for start := int64(0); start < size; start += window {
		length := min(window, size-start)
		if !mincore(fd, start, int(length), resident) {
			return append(ranges, Range{start, size})
		}
		for i, state := range resident[:(length+page-1)/page] {
			switch at := start + int64(i)*page; {
			case state&1 != 0:
			case len(ranges) > 0 && ranges[len(ranges)-1].End == at:
				ranges[len(ranges)-1].End += page
			default:
				ranges = append(ranges, Range{at, at + page})
			}
		}
	}
	return ranges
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
