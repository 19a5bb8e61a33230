package mend

import (
	"bytes"
	"crypto/sha256"
	"io"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
)

// A damagedFile fails as a disk does, at its bad pages.
type damagedFile struct {
	data []byte
	bad  map[int]bool
}

func (f *damagedFile) ReadAt(p []byte, offset int64) (n int, err error) {
	for at := int(offset); n < len(p); at = int(offset) + n {
		switch {
		case at >= len(f.data):
			return n, io.EOF
		case f.bad[at/pageSize]:
			return n, syscall.EIO
		}
		n += copy(p[n:], f.data[at:min(len(f.data), (at/pageSize+1)*pageSize)])
	}
	return n, nil
}

func noise(r *rand.Rand, size int) []byte {
	data := make([]byte, size)
	for n := range data {
		data[n] = byte(r.Uint32())
	}
	return data
}

func copiesOf(good []byte, count int) (files []*damagedFile) {
	for range count {
		files = append(files, &damagedFile{slices.Clone(good), map[int]bool{}})
	}
	return files
}

// spoil does harm of some kind within one page.
func (f *damagedFile) spoil(r *rand.Rand, page int) {
	part := f.data[page*pageSize : min(len(f.data), (page+1)*pageSize)]
	switch r.IntN(4) {
	case 0:
		part[r.IntN(len(part))] ^= 1 << r.IntN(8)
	case 1:
		clear(part)
	case 2:
		copy(part, noise(r, len(part)))
	default:
		clear(part)
		f.bad[page] = true
	}
}

// assembled fails the test if what is put together is wrong.
func assembled(t *testing.T, good []byte, files []*damagedFile) error {
	t.Helper()
	var readers []io.ReaderAt
	for _, f := range files {
		readers = append(readers, f)
	}
	sum := sha256.Sum256(good)
	a, err := assemble(t.Context(), readers, int64(len(good)), sha256.New(), sum[:])
	if err != nil {
		return err
	}
	var out bytes.Buffer
	if err := a.write(&out); err != nil || !bytes.Equal(out.Bytes(), good) {
		t.Fatalf("a wrong file was put together: %v", err)
	}
	return nil
}

func TestDamageInDifferentPlacesIsMended(t *testing.T) {
	for seed := range uint64(150) {
		r := rand.New(rand.NewPCG(seed, 0))
		good := noise(r, 1+r.IntN(2*chunkSize))
		files, pages := copiesOf(good, 2+r.IntN(3)), r.Perm((len(good)+pageSize-1)/pageSize)
		if len(files) == 2 {
			pages = pages[:min(len(pages), 6)]
		}
		for _, page := range pages {
			files[r.IntN(len(files))].spoil(r, page)
		}
		if r.IntN(4) == 0 {
			files = append(files, &damagedFile{data: noise(r, len(good))}) // another file
		}
		if r.IntN(4) == 0 {
			files = append(files, &damagedFile{data: good[:r.IntN(len(good))]})
		}
		if err := assembled(t, good, files); err != nil {
			t.Errorf("seed %d: %v", seed, err)
		}
	}
}

func TestDamageInOnePlaceIsNot(t *testing.T) {
	for seed := range uint64(60) {
		r := rand.New(rand.NewPCG(seed, 1))
		good := noise(r, 1+r.IntN(3*pageSize))
		files, at := copiesOf(good, 2+r.IntN(2)), r.IntN(len(good))
		for _, f := range files {
			f.data[r.IntN(len(good))] ^= 1
			f.data[at] = good[at] + 1 + byte(r.IntN(255))
		}
		if assembled(t, good, files) == nil {
			t.Errorf("seed %d: a byte that no copy has was found", seed)
		}
	}
}

func TestTheLimitOfTwoCopies(t *testing.T) {
	for places, want := range map[int]error{16: nil, 17: errTooManyWays} {
		good := noise(rand.New(rand.NewPCG(2, 2)), 2*places*sectorSize)
		files := copiesOf(good, 2)
		for n := range places {
			files[n%2].data[2*n*sectorSize]++
		}
		if err := assembled(t, good, files); err != want {
			t.Errorf("%d places: got %v, want %v", places, err, want)
		}
	}
}

func TestAMajorityMayBeWrong(t *testing.T) {
	good := noise(rand.New(rand.NewPCG(3, 3)), 3*pageSize)
	files := copiesOf(good, 3)
	files[0].data[0]++
	files[1].data[0]++
	files[1].data[pageSize]++
	files[2].data[2*pageSize]++
	if err := assembled(t, good, files); err != nil {
		t.Error(err)
	}
}
