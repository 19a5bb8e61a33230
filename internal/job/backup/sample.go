package backup

import "math/rand/v2"

// A sample is a fair choice from any number of things, and the same in every run.
type sample[T any] struct {
	chosen  []T
	offered int
	random  *rand.Rand
}

func newSample[T any](size int) *sample[T] {
	return &sample[T]{chosen: make([]T, 0, size), random: rand.New(rand.NewPCG(1, 1))}
}

// offer keeps the chosen ones in random order.
func (s *sample[T]) offer(thing T) {
	s.offered++
	at := s.random.IntN(s.offered)
	if len(s.chosen) < cap(s.chosen) {
		s.chosen = append(s.chosen, thing)
		s.chosen[len(s.chosen)-1] = s.chosen[at]
	}
	if at < len(s.chosen) {
		s.chosen[at] = thing
	}
}
