package compare

import "time"

// A Doubt is why a change is held back, in the word that a history stores.
type Doubt string

const (
	// Corrupted is no verdict. It stays with a corrupt file, so that a write makes it Rewritten.
	Corrupted Doubt = "corrupted"
	Rewritten Doubt = "rewritten"
	Emptied   Doubt = "emptied"
	Zeroed    Doubt = "zeroed"
	Backdated Doubt = "backdated"
	TooMany   Doubt = "too-many"
	Frozen    Doubt = "frozen"
)

// Doubts returns them all.
func Doubts() []Doubt {
	return []Doubt{Corrupted, Rewritten, Emptied, Zeroed, Backdated, TooMany, Frozen}
}

// Known is what can be known of a pair beyond its two items.
type Known interface {
	// Damaged reports whether the new file's digest is known to be damage.
	Damaged(Pair) bool
	// Retimed reports whether the new file's mtime has moved as those of intact files have.
	Retimed(Pair) bool
	// Blank reports whether a file is nothing but zeros.
	Blank(*Item) bool
	// Earlier returns the doubt that an earlier run left on a recorded file, if any.
	Earlier(old *Item) Doubt
	// Settled and Frozen are as in [Guards].
	Settled(old *Item) bool
	Frozen(old *Item) bool
}

// doubt says why a recorded file that has changed or gone should stay recorded, if it should.
func doubt(p Pair, known Known) Doubt {
	switch earlier := known.Earlier(p.Old); {
	case earlier == Corrupted && p.New != nil:
		return Rewritten
	case earlier != Corrupted && earlier != "":
		return earlier
	}
	if p.New.IsFile() && known.Settled(p.Old) {
		switch {
		case p.New.Size == 0:
			return Emptied
		case p.Old.Size > 0 && known.Blank(p.New) && !known.Blank(p.Old):
			return Zeroed
		case p.New.ModTime.Before(p.Old.ModTime):
			return Backdated
		}
	}
	if known.Frozen(p.Old) {
		return Frozen
	}
	return ""
}

// Guards say which changes a tree's owner expects. The zero value has the defaults.
type Guards struct {
	// Volatile, if set, reports whether a file changes all the time.
	Volatile func(name string) bool
	// Archive is set for a tree in which nothing should change.
	Archive bool
	// Limit is nil for the default.
	Limit *Limit
}

// A Limit is how many settled files may change at once: Files plus Share of them all.
type Limit struct {
	Files int
	Share float64
}

const settlesAfter = 30 * 24 * time.Hour

// Watches reports whether a recorded item is a file that is not volatile.
func (g Guards) Watches(old *Item) bool {
	return old.IsFile() && (g.Volatile == nil || !g.Volatile(old.Name))
}

// Settled reports whether a recorded file has been left alone for so long that a change is news.
func (g Guards) Settled(old *Item, now time.Time) bool {
	return !old.ModTime.IsZero() && now.Sub(old.ModTime) > settlesAfter && g.Watches(old)
}

// Frozen reports whether any change to a recorded file is held back.
func (g Guards) Frozen(old *Item) bool { return g.Archive && g.Watches(old) }

// Exceeded reports whether too many of the settled files have changed or gone.
func (g Guards) Exceeded(changed, settled int) bool {
	if g.Limit == nil {
		return changed > 500 || 10*changed > settled && changed >= 5
	}
	return float64(changed) > float64(g.Limit.Files)+g.Limit.Share*float64(settled)
}
