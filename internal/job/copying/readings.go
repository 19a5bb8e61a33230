package copying

import (
	"bufio"
	"encoding/binary"
	"io"
	"math"
	"os"
	"slices"
	"time"

	"github.com/kdigest/kdigest/digest"
	"github.com/kdigest/kdigest/internal/compare"
)

// readings are the digests of the source's files, in the order of a walk. They are kept in a
// file that has no name, since there may be millions.
type readings struct {
	file       *os.File
	out        *bufio.Writer
	algorithms []*digest.Algorithm // which a record gives by number
}

// A readingHead begins a record. The name follows, and then each digest after its algorithm's number.
type readingHead struct {
	Size, Seconds, Nanoseconds int64
	Version                    compare.Version
	NameLength, Digests        uint32
}

func newReadings() (*readings, error) {
	file, err := os.CreateTemp("", "kdigest-")
	if err != nil {
		return nil, err
	}
	os.Remove(file.Name())
	return &readings{file: file, out: bufio.NewWriter(file)}, nil
}

// add leaves its errors to finish.
func (r *readings) add(i *compare.Item) {
	binary.Write(r.out, binary.NativeEndian, readingHead{i.Size, i.ModTime.Unix(), int64(i.ModTime.Nanosecond()), i.Version, uint32(len(i.Name)), uint32(len(i.Digests))})
	r.out.WriteString(i.Name)
	for n, a := range i.Algorithms {
		r.algorithms = compare.Algorithms(r.algorithms).With(a)
		r.out.WriteByte(byte(slices.IndexFunc(r.algorithms, func(b *digest.Algorithm) bool { return a.Name() == b.Name() })))
		r.out.Write(i.Digests[n])
	}
}

func (r *readings) finish() error { return r.out.Flush() }
func (r *readings) close()        { r.file.Close() }

// cursor returns a function that finds files which are asked for in order.
func (r *readings) cursor() func(name string) *compare.Item {
	in := bufio.NewReader(io.NewSectionReader(r.file, 0, math.MaxInt64))
	next := r.read(in)
	return func(name string) *compare.Item {
		for next != nil && next.Name < name {
			next = r.read(in)
		}
		if next == nil || next.Name != name {
			return nil
		}
		return next
	}
}

// read returns nil at the end.
func (r *readings) read(in *bufio.Reader) *compare.Item {
	var head readingHead
	err := binary.Read(in, binary.NativeEndian, &head)
	take := func(n int) []byte {
		field := make([]byte, n)
		if err == nil {
			_, err = io.ReadFull(in, field)
		}
		return field
	}
	i := &compare.Item{Version: head.Version}
	i.Name, i.Size, i.ModTime = string(take(int(head.NameLength))), head.Size, time.Unix(head.Seconds, head.Nanoseconds)
	for range head.Digests {
		a := r.algorithms[take(1)[0]]
		i.Algorithms, i.Digests = append(i.Algorithms, a), append(i.Digests, take(a.Size()))
	}
	if err != nil {
		return nil
	}
	return i
}
