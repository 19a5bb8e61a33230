package listing

import (
	"bytes"
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
	"github.com/kdigest/kdigest/manifest"
	"github.com/kdigest/kdigest/queue"
)

// maxTrials is how many files may fit no algorithm before the first guess stands.
const maxTrials = 100

// A Guess settles which algorithm a list's digests of each length are of, where
// nothing but the length tells. The first file that matches decides for the whole
// list. Only Apply is safe for concurrent use.
type Guess struct {
	options Options

	settled atomic.Pointer[map[int][]*digest.Algorithm] // by size, each in a slice of one; never changed
	trials  int
	failed  *digest.Algorithm
}

// NewGuess returns one for a list that is read with these options.
func NewGuess(list string, options Options) *Guess {
	options.Name = list
	return &Guess{options: options}
}

func guessed(i *compare.Item) bool { return i != nil && i.Guessed && len(i.Digests) == 1 }

// Apply gives an entry the algorithm that has been settled on, and reports whether
// there is one.
func (g *Guess) Apply(listed *compare.Item) bool {
	if !guessed(listed) {
		return false
	}
	all := g.settled.Load()
	if all == nil {
		return false
	}
	settled := (*all)[len(listed.Digests[0])]
	if settled != nil {
		listed.Algorithms = settled
	}
	return settled != nil
}

// Settled returns the algorithms that have been settled on.
func (g *Guess) Settled() (all compare.Algorithms) {
	if settled := g.settled.Load(); settled != nil {
		for _, one := range *settled {
			all = all.With(one...)
		}
	}
	return all
}

// Unfounded returns the first guess, if files have been tried by every algorithm of its length
// and none has matched. Otherwise it returns nil.
func (g *Guess) Unfounded() *digest.Algorithm {
	if g.settled.Load() != nil {
		return nil
	}
	return g.failed
}

// Learn settles on an algorithm by which another item has an entry's digest, if
// there is one. The note is for one that is not the first guess.
func (g *Guess) Learn(listed, other *compare.Item) (settled bool, notes []Note) {
	if !guessed(listed) || other == nil {
		return false, nil
	}
	n := slices.IndexFunc(other.Digests, func(sum []byte) bool { return bytes.Equal(sum, listed.Digests[0]) })
	if n < 0 {
		return false, nil
	}
	if first, found := listed.Algorithms[0].Name(), other.Algorithms[n].Name(); first != found {
		notes = []Note{{Kind: Algorithm, List: g.options.Name, Line: listed.Line, Listed: first, Used: found}}
	}
	listed.Algorithms = other.Algorithms[n : n+1 : n+1]
	all := map[int][]*digest.Algorithm{len(listed.Digests[0]): listed.Algorithms}
	if earlier := g.settled.Load(); earlier != nil {
		maps.Copy(all, *earlier)
	}
	g.settled.Store(&all)
	return true, notes
}

// Review looks at a file that the job has read for an entry. If that fails and the
// algorithm is still open, it tries the others. It returns a job with algorithms if
// the file must be read again, having been read by one that has since been ruled out.
func (g *Guess) Review(ctx context.Context, listed, file *compare.Item, job queue.Job, options queue.Options) (again queue.Job, notes []Note) {
	switch {
	case !guessed(listed) || file == nil || file.Digests == nil:
		return queue.Job{}, nil
	case g.Apply(listed):
		if job.Algorithms = listed.Algorithms; compare.Algorithms(file.Algorithms).Has(listed.Algorithms[0]) {
			job.Algorithms = nil
		}
		return job, nil
	}
	if settled, notes := g.Learn(listed, file); settled || !compare.SizesAgree(listed, file) || g.trials == maxTrials {
		return queue.Job{}, notes
	}
	g.trials, g.failed = g.trials+1, listed.Algorithms[0]
	job.Algorithms, options.Stats = g.Rivals(listed.Algorithms[0]), nil
	for r, err := range queue.Run(ctx, slices.Values([]queue.Job{job}), options) {
		tried := compare.Item{Entry: manifest.Entry{Algorithms: r.Algorithms, Digests: r.Digests}}
		if settled, notes := g.Learn(listed, &tried); err == nil && settled {
			file.Algorithms, file.Digests = slices.Concat(file.Algorithms, listed.Algorithms), slices.Concat(file.Digests, listed.Digests)
			return queue.Job{}, notes
		}
	}
	return queue.Job{}, nil
}

// Rivals returns the other algorithms of a guess's length, ready for use.
func (g *Guess) Rivals(guess *digest.Algorithm) (rivals []*digest.Algorithm) {
	for _, a := range digest.All() {
		if g.options.Key != nil {
			a = digest.Builtin("hmac-" + a.Name())
		}
		if a == nil || a.Size() != guess.Size() || a.Name() == guess.Name() {
			continue
		}
		if ready, err := g.options.Ready(a); err == nil {
			rivals = append(rivals, ready)
		}
	}
	return rivals
}

// Ready gives an algorithm its key, if it needs one, and its back end.
func (o Options) Ready(a *digest.Algorithm) (_ *digest.Algorithm, err error) {
	if a.NeedsKey() {
		if a, err = a.WithKey(o.Key); err != nil {
			return nil, err
		}
	}
	if o.Prepare == nil {
		return a, nil
	}
	return o.Prepare(a)
}
