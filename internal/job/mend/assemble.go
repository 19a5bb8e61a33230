package mend

import (
	"bytes"
	"context"
	"errors"
	"hash"
	"io"
	"math/bits"
	"slices"
)

// This file puts a file together from copies that are all damaged. With three, a vote on each
// byte mostly does. With two, each place where they differ is tried both ways:
//
//	one copy    the Xuick brown fox
//	another     the quick broXn fox
//	tried       Xuick brown, quick brown, Xuick broXn, quick broXn
//
// Only the recorded digest says which is right.

const (
	mostCopies = 8 // as a version has a bit for each
	// One search makes mostTries, or as many as hash triedBytes, but at least fewestTries.
	mostTries, fewestTries = 1 << 16, 1 << 4
	triedBytes             = 16 << 30
	// fullSearches bounds the tries of all the searches for one file.
	fullSearches = 4
	// shortestDigest is the fewest bytes with which no wrong try will fit by chance.
	shortestDigest = 8
)

var (
	errNoFit       = errors.New("no good copy was found, and the pieces of the damaged ones do not give its digest")
	errTooManyWays = errors.New("no good copy was found, and the damaged ones differ in too many places to try")
	errShortDigest = errors.New("no good copy was found, and its digest is too short to prove a file that is put together")
)

func (v version) first() int { return bits.TrailingZeros8(v.holders) }
func (v version) votes() int { return bits.OnesCount8(v.holders) }

// commonest returns the version that most copies have. Zeros lose a tie.
func commonest(versions []version) version {
	best := versions[0]
	for _, v := range versions[1:] {
		if v.votes() > best.votes() || v.votes() == best.votes() && best.zeros {
			best = v
		}
	}
	return best
}

// A place is a range in which the copies differ.
type place struct {
	start, end int64
	versions   []version
}

// A grain is how finely places are told apart.
type grain int

const (
	byRun    grain = iota // sectors in a row that differ alike are one place
	bySector              // for damage in one copy that borders on damage in another
	byByte                // for damage to one sector in each
)

// An assembly is a way to write the good file.
type assembly struct {
	copies
	pieces []piece
	used   []int // the places of its copies among those that were offered
}

func (a *assembly) write(w io.Writer) error { return a.writeTo(w, a.pieces) }

// An assembler searches for one.
type assembler struct {
	hash         hash.Hash
	digest       []byte
	limit, tries int64 // for one search, and left for all
	gaveUp       bool  // some search was past the limit
}

// assemble takes up to mostCopies, the likeliest first. Some may be of other files.
func assemble(ctx context.Context, offered []io.ReaderAt, size int64, by hash.Hash, sum []byte) (*assembly, error) {
	if len(sum) < shortestDigest {
		return nil, errShortDigest
	}
	s := &assembler{hash: by, digest: sum, limit: min(max(triedBytes/max(size, 1), fewestTries), mostTries)}
	s.tries = fullSearches * s.limit
	for _, used := range selections(len(offered)) {
		a := &assembly{copies: copies{ctx: ctx, size: size}, used: used}
		for _, n := range used {
			a.from = append(a.from, offered[n])
		}
		switch found, err := s.search(a); {
		case found:
			return a, nil
		case err != nil && err != errGap:
			return nil, err
		}
	}
	if s.gaveUp {
		return nil, errTooManyWays
	}
	return nil, errNoFit
}

// selections returns all the copies, then fewer and fewer of the first, and then each other pair.
func selections(count int) (all [][]int) {
	first := []int{0, 1, 2, 3, 4, 5, 6, 7}
	for n := count; n > 2; n-- {
		all = append(all, first[:n])
	}
	for b := range count {
		for a := range b {
			all = append(all, []int{a, b})
		}
	}
	return all
}

func (s *assembler) search(a *assembly) (found bool, err error) {
	if found, err = s.fits(a.write); found || err != nil {
		return found, err
	}
	for _, trustMajority := range [...]bool{true, false} {
		tried := 0
		for g := byRun; g <= byByte; g++ {
			places, ways, err := a.places(g, trustMajority, min(s.limit, s.tries))
			if err != nil {
				return false, err
			}
			if ways == 0 {
				s.gaveUp = s.gaveUp || g == byRun
				break
			}
			if len(places) == tried || g == bySector && a.unrelated(places) {
				continue
			}
			tried, s.tries = len(places), s.tries-ways
			if found, err = s.tryAll(a, places, ways); found || err != nil {
				return found, err
			}
		}
		if len(a.from) == 2 { // which have no majority
			break
		}
	}
	return false, nil
}

// unrelated reports whether copies of more than a page agree in no sector.
func (c copies) unrelated(sectors []place) bool {
	return c.size > pageSize && int64(len(sectors))*sectorSize >= c.size
}

// places also returns in how many ways they can be chosen, or 0 if that is past the limit.
func (c copies) places(g grain, trustMajority bool, limit int64) (places []place, ways int64, err error) {
	var found []version
	k, step, ways := c.newChunk(), sectorSize, 1
	if g == byByte {
		step = 1
	}
	for offset := int64(0); offset < c.size; offset += chunkSize {
		if err := c.read(k, offset); err != nil {
			return nil, 0, err
		}
		for sector := 0; sector < k.size; sector += sectorSize {
			end := min(sector+sectorSize, k.size)
			if found = k.versions(sector, end, found); len(found) < 2 {
				continue
			}
			for at := sector; at < end; at += step {
				found = k.versions(at, min(at+step, end), found)
				if len(found) < 2 || trustMajority && hasMajority(found) {
					continue
				}
				p := place{offset + int64(at), offset + int64(min(at+step, end)), found}
				if last := len(places) - 1; g == byRun && last >= 0 && places[last].end == p.start && slices.Equal(places[last].versions, found) {
					places[last].end = p.end
					continue
				}
				if ways *= int64(len(found)); ways > limit {
					return nil, 0, nil
				}
				p.versions = slices.Clone(found)
				places = append(places, p)
			}
		}
	}
	return places, ways, nil
}

func hasMajority(versions []version) bool {
	best := commonest(versions)
	return !slices.ContainsFunc(versions, func(v version) bool { return v != best && v.votes() == best.votes() })
}

// tryAll leaves the assembly with the pieces that fit, if any do.
func (s *assembler) tryAll(a *assembly, places []place, ways int64) (bool, error) {
	write, err := a.writerFor(places)
	if err != nil {
		return false, err
	}
	a.pieces = make([]piece, len(places))
	for way := range ways {
		rest := way
		for n, p := range places {
			count := int64(len(p.versions))
			a.pieces[n], rest = piece{p.start, p.end, p.versions[rest%count].first()}, rest/count
		}
		if found, err := s.fits(write); found || err != nil {
			return found, err
		}
	}
	a.pieces = nil
	return false, nil
}

// heldBytes is the most that is kept in memory, to spare each try the reading and the vote.
const heldBytes = 64 << 20

// writerFor returns what does the work of write, for pieces that lie at the places.
func (a *assembly) writerFor(places []place) (func(io.Writer) error, error) {
	held := a.size
	for _, p := range places {
		held += (p.end - p.start) * int64(len(p.versions))
	}
	if held > heldBytes {
		return a.write, nil
	}
	whole, content := bytes.NewBuffer(make([]byte, 0, a.size)), map[piece][]byte{}
	for _, p := range places {
		for _, v := range p.versions {
			data := make([]byte, p.end-p.start)
			a.from[v.first()].ReadAt(data, p.start) // what fails now does not fit
			content[piece{p.start, p.end, v.first()}] = data
		}
	}
	return func(w io.Writer) error {
		for _, p := range a.pieces {
			copy(whole.Bytes()[p.start:], content[p])
		}
		if _, err := w.Write(whole.Bytes()); err != nil {
			return err
		}
		return context.Cause(a.ctx)
	}, a.writeTo(whole, nil)
}

func (s *assembler) fits(write func(io.Writer) error) (bool, error) {
	s.hash.Reset()
	if err := write(s.hash); err != nil {
		return false, err
	}
	return bytes.Equal(s.hash.Sum(nil), s.digest), nil
}
