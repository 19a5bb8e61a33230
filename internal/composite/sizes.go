package composite

import (
	"slices"

	"github.com/kdigest/kdigest/digest"
)

// This file knows where S3's clients cut a file.

const mib = 1 << 20

// DefaultSize is the AWS command line's part size, and also the size of file from which
// it uses parts.
const DefaultSize = 8 * mib

// The bounds that S3 sets on all parts but the last.
const (
	leastSize = 5 * mib
	mostSize  = 5 << 30
)

// count returns how many parts a file has.
func count(size, partSize int64) int64 { return (max(size, 1)-1)/partSize + 1 }

// widen doubles a part size until there are few enough parts, as the AWS command line does.
func widen(partSize, size int64) int64 {
	for count(size, partSize) > digest.MaxParts {
		partSize *= 2
	}
	return partSize
}

// consoleSize is the part size of an upload through S3's web console.
const consoleSize = 17_179_870

// usualSizes has the likeliest first. Each that may fit takes one of MD5's lanes.
var usualSizes = [...]int64{
	DefaultSize, 5 * mib, 16 * mib, consoleSize, 15 * mib, 10 * mib, 32 * mib, 50 * mib, 64 * mib,
	100 * mib, 128 * mib, 256 * mib, 512 * mib, 1024 * mib, mostSize, 8_000_000, 10_000_000,
}

// fewSizes is how many part sizes are worth trying only because they are round.
const fewSizes = 4

// likelySizes returns the part sizes to try on a file that had at least two parts.
func likelySizes(size int64, parts int) []int64 {
	if size == unknown {
		return usualSizes[:]
	}
	n, sizes := int64(parts), slices.Clone(usualSizes[:])
	for _, usual := range usualSizes {
		sizes = append(sizes, widen(usual, size))
	}
	least, most := count(size, n), (size-1)/(n-1)
	if first, last := count(max(least, leastSize), mib), most/mib; last-first < fewSizes {
		for whole := first; whole <= last; whole++ {
			sizes = append(sizes, whole*mib)
		}
	}
	if parts == digest.MaxParts && least >= leastSize { // some clients then divide evenly
		sizes = append(sizes, least, size/n+1)
	}
	return fitting(sizes, size, parts)
}

// fitting returns, once each, the part sizes that cut a file into so many parts.
func fitting(sizes []int64, size int64, parts int) (fit []int64) {
	for _, partSize := range sizes {
		if (size == unknown || count(size, partSize) == int64(parts)) && !slices.Contains(fit, partSize) {
			fit = append(fit, partSize)
		}
	}
	return fit
}
