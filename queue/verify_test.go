package queue

import (
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/kdigest/kdigest/queue/internal/sysio"
)

// A meddler changes a file, and says what it may then be hashed as.
type meddler struct {
	s       setup
	file    *os.File
	content []byte
	writes  int
}

// write gives each write an mtime of its own, however coarse the clock is.
func (m *meddler) write(offset int, data ...byte) {
	m.content = append(m.content, make([]byte, max(offset+len(data)-len(m.content), 0))...)
	copy(m.content[offset:], data)
	m.writes++
	_, err := m.file.WriteAt(data, int64(offset))
	if err = errors.Join(err, os.Chtimes(m.file.Name(), time.Time{}, time.Unix(int64(m.writes), 0))); err != nil {
		m.s.Error(err)
	}
}

func (m *meddler) overwriteBothEnds() {
	m.write(0, m.content[0]+1)
	m.write(len(m.content)-1, m.content[len(m.content)-1]+1)
}

func (m *meddler) grow() { m.write(len(m.content), 'x') }

// hashMeddled calls meddle in each reading of a file, once its first bytes have been read
// and before its last are.
func hashMeddled(s setup, borrowed bool, meddle func(m *meddler, reading int)) (Result, *meddler) {
	c := newCorpus(s, 2<<20)
	file, err := os.OpenFile(c.paths[0], os.O_RDWR, 0)
	check(s, err)
	defer file.Close()
	m, readings, midway := &meddler{s: s, file: file, content: slices.Clone(c.contents[0])}, 0, false
	s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
		offset := o.Offset
		if borrowed {
			offset, _ = file.Seek(0, io.SeekCurrent)
		}
		switch {
		case o.Kind != sysio.OpRead:
		case offset == 0:
			midway = true
		case midway && offset >= 3<<19:
			midway, readings = false, readings+1
			meddle(m, readings)
		}
		return sysio.Perform(o)
	})
	s.Jobs, s.kernel = 1, unmappable()
	job := Job{Path: c.paths[0], Algorithms: s.algorithms("sha256")}
	if borrowed {
		job.File = file
	}
	return s.run(slices.Values([]Job{job}))[0], m
}

func TestDigestsAreOfBytesThatTheFileHad(t *testing.T) {
	eachSetup(t, func(s setup) {
		for n := range 6 {
			borrowed := n%2 == 1
			s.Cache = Cache(n / 2)
			for _, change := range []func(*meddler){
				(*meddler).overwriteBothEnds,
				func(m *meddler) { m.overwriteBothEnds(); m.grow() },
			} {
				r, m := hashMeddled(s, borrowed, func(m *meddler, reading int) {
					if reading == 1 {
						change(m)
					}
				})
				s.expect(r, m.content)
				if r, _ = hashMeddled(s, borrowed, func(m *meddler, _ int) { change(m) }); !errors.Is(r.Err, ErrChanged) {
					s.Errorf("got %v for a file that is overwritten in every reading", r.Err)
				}
			}

			r, m := hashMeddled(s, borrowed, func(m *meddler, _ int) { m.grow() })
			s.expect(r, m.content[:2<<20+1])

			r, m = hashMeddled(s, borrowed, func(m *meddler, reading int) {
				if reading == 1 {
					m.grow()
					os.Remove(m.file.Name())
				}
			})
			s.expect(r, m.content)
		}
	})
}

func TestOneReadNeedsNoSecondLook(t *testing.T) {
	for size, want := range map[int]int{smallChunk - 1: 1, 3 * smallChunk: 2} {
		s, stats := setup{T: t, Options: Options{Jobs: 1}}, 0
		s.fake(1, func(o *sysio.Op, _ *rand.Rand) int {
			if o.Kind == sysio.OpStat {
				stats++
			}
			return sysio.Perform(o)
		})
		c := newCorpus(t, size)
		if s.expectAll(c, s.hash(c.paths...)); stats != want {
			t.Errorf("%d bytes: %d stats, want %d", size, stats, want)
		}
	}
}
