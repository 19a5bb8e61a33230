package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"sync"

	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/internal/format/show"
	"github.com/kdigest/kdigest/internal/walk"
)

// This file has the options that say what is held back, and the words for why it is.

func guardOptions() []*option { return []*option{optMaxChanges, optVolatile, optFrozen} }

func setMaxChanges(s *settings, value string) error {
	number, isShare := strings.CutSuffix(value, "%")
	percent, errShare := strconv.ParseFloat(number, 64)
	files, errFiles := strconv.ParseUint(value, 10, 31)
	switch {
	case value == "none":
		s.guards.Limit = &compare.Limit{Files: math.MaxInt}
	case isShare && errShare == nil && percent >= 0 && percent <= 100:
		s.guards.Limit = &compare.Limit{Share: percent / 100}
	case errFiles == nil:
		s.guards.Limit = &compare.Limit{Files: int(files)}
	default:
		return errors.New("expected a number of files, a share from 0% to 100%, or none")
	}
	return nil
}

func setAllow(s *settings, value string) error {
	for word := range strings.SplitSeq(value, ",") {
		if err := choose(word, "modified|new|missing|moved|metadata", new(int)); err != nil {
			return err
		}
		s.allow = append(s.allow, compare.Status(word))
	}
	return nil
}

// guardsOf returns those for a tree, whose root a pattern may begin with.
func (in *invocation) guardsOf(root string) (compare.Guards, error) {
	guards := in.guards
	filter, err := walk.NewFilter(in.volatile)
	if err != nil {
		return guards, usageError("--volatile: " + err.Error())
	}
	if filter != nil {
		var mu sync.Mutex
		matcher := filter.Below(root).Matcher()
		guards.Volatile = func(name string) bool {
			mu.Lock()
			defer mu.Unlock()
			return matcher.Excludes(name, false)
		}
	}
	return guards, nil
}

// whySuspect words a suspect finding's doubt.
func whySuspect(f compare.Finding) string {
	switch f.Doubt {
	case compare.Rewritten:
		return "it was corrupt, and what has been written to it is not the recorded content"
	case compare.Emptied:
		return "an old file has become empty"
	case compare.Zeroed:
		return "an old file has become all zeros"
	case compare.Backdated:
		return "an old file has other content and an older mtime"
	case compare.Frozen:
		return "it has changed or gone, and the tree is frozen"
	case compare.TooMany:
		if f.Files > 0 {
			return show.Count(f.Files, "old file") + " in it have changed or gone, which is too many at once"
		}
		return "one of too many old files that have changed or gone at once"
	}
	return "it has been touched since it failed, and has not been read again"
}
