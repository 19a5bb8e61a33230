package disk

import (
	"cmp"
	"slices"
)

// An Elevator orders the files that wait for one hard disk. It gives them out in sweeps:
// each takes the earliest turns, and goes once across the platter. Of turns 1 to 5 at the
// positions 50, 10, 90, 70 and 20, sweeps of three would give 10, 50, 90 and then 20, 70.
//
// Sweeps are bounded, so that no file waits for ever, and the first is short, so that
// results begin soon. The zero value is ready. It is not safe for concurrent use.
type Elevator struct {
	sweep []Request // what is left of it, by position
	later []Request // by turn
	head  Position  // of the last that was given out
	begun bool      // the first sweep has

	// What the sweep may yet take on:
	files int
	bytes int64
}

// A Request is a file's wish to be read.
type Request struct {
	Turn uint64 // its place in the job
	At   Position
	Size int64
}

const (
	firstSweep = 4
	sweepFiles = 1 << 14
	sweepBytes = 1 << 30 // some seconds, for which earlier results may be held up
)

func byTurn(a, b Request) int     { return cmp.Compare(a.Turn, b.Turn) }
func byPosition(a, b Request) int { return cmp.Or(a.At.compare(b.At), byTurn(a, b)) }

func insert(sorted []Request, r Request, order func(a, b Request) int) []Request {
	i, _ := slices.BinarySearchFunc(sorted, r, order)
	return slices.Insert(sorted, i, r)
}

// Add lets a request join the sweep if that has room and has yet to pass it.
func (e *Elevator) Add(r Request) {
	if e.Sweeping() && e.head.compare(r.At) <= 0 && e.reserve(r) {
		e.sweep = insert(e.sweep, r, byPosition)
	} else {
		e.later = insert(e.later, r, byTurn)
	}
}

func (e *Elevator) reserve(r Request) bool {
	fits := e.files > 0 && r.Size <= e.bytes
	if fits {
		e.files, e.bytes = e.files-1, e.bytes-r.Size
	}
	return fits
}

// Waiting is how many requests have not been given out.
func (e *Elevator) Waiting() int { return len(e.sweep) + len(e.later) }

// Sweeping reports whether [Elevator.Next] has a request to give.
func (e *Elevator) Sweeping() bool { return len(e.sweep) > 0 }

// Begin starts a sweep, if the last has ended, and reports whether it did. While more
// requests are coming it waits for them, but for the short first sweep once that is full.
func (e *Elevator) Begin(moreComing bool) bool {
	length := firstSweep
	if e.begun {
		length = sweepFiles
	}
	shortAndFull := !e.begun && len(e.later) >= length
	if e.Sweeping() || len(e.later) == 0 || moreComing && !shortAndFull {
		return false
	}
	e.begun, e.head, e.files, e.bytes = true, Position{}, length-1, sweepBytes-e.later[0].Size
	n := 1
	for n < len(e.later) && e.reserve(e.later[n]) {
		n++
	}
	e.sweep, e.later = slices.Clone(e.later[:n]), e.later[n:]
	slices.SortFunc(e.sweep, byPosition)
	return true
}

// Next gives out the turn of the sweep's next request.
func (e *Elevator) Next() (turn uint64) {
	r := e.sweep[0]
	e.sweep, e.head = e.sweep[1:], r.At
	return r.Turn
}
