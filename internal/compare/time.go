package compare

import (
	"cmp"
	"slices"
	"time"
)

// resolutions are those of FAT, of tar and ext3, of exFAT, of two network
// protocols, and of NTFS.
var resolutions = [...]time.Duration{2 * time.Second, time.Second, 10 * time.Millisecond, time.Millisecond, time.Microsecond, 100}

// SameTime reports whether two known times are equal, or one is what a file system
// with coarser timestamps would make of the other.
func SameTime(old, new time.Time) bool {
	if old.IsZero() || new.IsZero() {
		return false
	}
	// An odd second is a likelier edit than the original of a copy on FAT.
	if old.Equal(new) || old.Nanosecond() == 0 && new.Nanosecond() == 0 && new.Unix()%2 != 0 {
		return old.Equal(new)
	}
	if seconds(old) == seconds(new) && (mayBeFloat(old) || mayBeFloat(new)) {
		return true
	}
	for _, unit := range resolutions {
		if old.Truncate(unit).Equal(old) || new.Truncate(unit).Equal(new) {
			return old.Sub(new).Abs() < unit
		}
	}
	return false
}

// seconds is a time as Python's tarfile and many scripts hold it, today in steps of 238 ns.
func seconds(t time.Time) float64 { return float64(t.Unix()) + float64(t.Nanosecond())/1e9 }

// mayBeFloat reports whether a time may have been printed from such a number, or set from one:
// 1700000000.123456789 becomes .1234567 in an archive, and .123456716 once it is unpacked.
func mayBeFloat(t time.Time) bool {
	fraction := seconds(t) - float64(t.Unix())
	return t.Nanosecond()%100 == 0 || t.Nanosecond() == int(fraction*1e9)
}

// Tick returns how long after a stamp a write may still get what [SameTime] takes
// for the same one.
func Tick(stamp time.Time) time.Duration {
	// A kernel stamps files from a clock that lags by up to 10 ms, and Windows by 16.
	const lag = 30 * time.Millisecond
	if stamp.Nanosecond() == 0 {
		return resolutions[0] + lag
	}
	return resolutions[2] + lag
}

// Times are the mtimes of a side's files, in 16 bytes for each. The zero value has none.
type Times struct {
	all    []contentTime
	sorted bool
}

// A contentTime is the same for the copies and hard links of a file, which count as one.
type contentTime struct {
	nanoseconds int64
	content     uint64
}

func contentTimeOf(i *Item) contentTime {
	if i.Digests == nil {
		return contentTime{i.ModTime.UnixNano(), hashOf(i.Name)}
	}
	return contentTime{i.ModTime.UnixNano(), hashOf(string(i.Digests[0]))}
}

// Add takes an item.
func (t *Times) Add(i *Item) {
	if i.IsFile() && !i.ModTime.IsZero() {
		t.all, t.sorted = append(t.all, contentTimeOf(i)), false
	}
}

// near counts the files, up to a few, that have a time.
func (t *Times) near(stamp time.Time) (n int) {
	if !t.sorted {
		slices.SortFunc(t.all, func(a, b contentTime) int {
			return cmp.Or(cmp.Compare(a.nanoseconds, b.nanoseconds), cmp.Compare(a.content, b.content))
		})
		t.all, t.sorted = slices.Compact(t.all), true
	}
	at, _ := slices.BinarySearchFunc(t.all, stamp.UnixNano(), func(c contentTime, n int64) int { return cmp.Compare(c.nanoseconds, n) })
	for _, c := range t.all[max(at-2, 0):min(at+2, len(t.all))] {
		if SameTime(time.Unix(0, c.nanoseconds), stamp) {
			n++
		}
	}
	return n
}

// Has reports whether any file has a time.
func (t *Times) Has(stamp time.Time) bool { return t.near(stamp) > 0 }

// onlyOne reports whether no file but an old one has a time.
func (t *Times) onlyOne(old *Item, stamp time.Time) bool {
	return t.near(stamp) <= 1 && t.near(old.ModTime) <= 1
}
